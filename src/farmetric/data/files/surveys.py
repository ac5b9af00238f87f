"""Recognise the extra header rows that survey tools export."""

from typing import NamedTuple

# Under the question, SurveyMonkey writes one of these for a single answer, or else the choice.
_SINGLE_ANSWERS = ("Response", "Open-Ended Response")


class SurveyHeader(NamedTuple):
    """A survey's header takes ``n_rows`` rows, which give the columns these ``names``."""

    tool: str
    n_rows: int
    names: list[str]


def find_survey_header(rows: list[list[str]]) -> SurveyHeader | None:
    """Return the header of a Qualtrics or SurveyMonkey export, or None for any other file."""
    # Qualtrics writes the codes, then the questions, and then a JSON object for each column.
    for position, row in enumerate(rows[1:3], 1):
        if row[0].startswith("{") and "ImportId" in row[0]:
            return SurveyHeader("Qualtrics", position + 1, rows[0])
    if len(rows) > 1 and len(rows[0]) == len(rows[1]):
        questions, choices = rows[:2]
        # Its first columns describe the respondent, and have nothing in the second row.
        if questions[0] and not choices[0] and not set(choices).isdisjoint(_SINGLE_ANSWERS):
            return SurveyHeader("SurveyMonkey", 2, _surveymonkey_names(questions, choices))
    return None


def _surveymonkey_names(questions: list[str], choices: list[str]) -> list[str]:
    """Name each column by its question, and by its choice if the question has several columns."""
    names = []
    question = ""
    for above, choice in zip(questions, choices, strict=True):
        question = above or question
        names.append(question if choice in ("", *_SINGLE_ANSWERS) else f"{question} {choice}")
    return names
