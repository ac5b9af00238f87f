"""Arrange a query's computed columns in a chain of common table expressions, called steps.

Each step selects from the one before. It computes columns whose inputs are ready, and carries
forward the earlier columns that are still needed.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

# Every step has this LIMIT, which no table reaches, and an OFFSET of 0. They keep an engine from
# inlining the step's expressions wherever they are used.
_UNREACHABLE_LIMIT = 10**15


class ComputedColumn(NamedTuple):
    """A column is computed by the expression ``sql`` from the earlier columns in ``inputs``."""

    sql: str
    inputs: set[str]


@dataclass(frozen=True)
class StepPlanner:
    """The planner assigns columns to steps, within the limits of PostgreSQL.

    PostgreSQL allows 1,664 columns in a step, and parsing one cell takes about a dozen. So a step
    has a limited number of new columns, and a wide table is parsed in staggered groups.

    Attributes
    ----------
    max_new_columns : int
        The most columns that any step but the first computes.
    group_size : int
        The number of the table's columns whose parsing starts in the same step.
    steps_between_groups : int
        The number of steps by which each group starts later than the one before.
    n_subquery_limits : int
        The number of leading steps whose LIMIT is a subquery. PostgreSQL expects such a limit to
        pass a tenth of the rows. After this many, its cost estimate is too low to start the JIT
        compiler, which would take far longer than it saves.
    """

    max_new_columns: int = 400
    group_size: int = 64
    steps_between_groups: int = 6
    n_subquery_limits: int = 7

    def write_steps(
        self, table: str, columns: Mapping[str, ComputedColumn], results: list[str]
    ) -> tuple[str, str]:
        """Return the WITH clause, and the name of its last step, which holds all the ``results``.

        In ``columns``, each column comes after its inputs.
        """
        computed_in = self._assign_steps(columns)
        n_steps = max(computed_in.values()) + 1
        last_used_in = dict.fromkeys(results, n_steps)
        for name, column in columns.items():
            for input_name in column.inputs:
                last_used_in[input_name] = max(last_used_in.get(input_name, 0), computed_in[name])

        definitions = []
        previous = table
        for step in range(n_steps):
            carried = [name for name in columns if computed_in[name] < step < last_used_in[name]]
            new = [name for name in columns if computed_in[name] == step]
            lines = [", ".join(carried)] if carried else []
            lines += [f"{columns[name].sql} AS {name}" for name in new]
            select_list = ",\n".join(lines)
            select = f"SELECT\n{select_list}\nFROM {previous} AS t {self._limit_clause(step)}"
            step_name = f"farmetric_step_{step}"
            definitions.append(f"{step_name} AS ({select})")
            previous = step_name
        return "WITH " + ",\n".join(definitions), previous

    def _assign_steps(self, columns: Mapping[str, ComputedColumn]) -> dict[str, int]:
        """Give each column the first step after its inputs that has room for it.

        Columns without inputs go in step 0, the only one that can read the table.
        """
        computed_in = {}
        usable_from: dict[str, int] = {}
        step_sizes: Counter[int] = Counter()
        for name, column in columns.items():
            step = max((usable_from[input_name] for input_name in column.inputs), default=0)
            if step == 0:
                group = step_sizes[0] // self.group_size
                usable_from[name] = 1 + group * self.steps_between_groups
            else:
                while step_sizes[step] >= self.max_new_columns:
                    step += 1
                usable_from[name] = step + 1
            computed_in[name] = step
            step_sizes[step] += 1
        return computed_in

    def _limit_clause(self, step: int) -> str:
        if step < self.n_subquery_limits:
            return f"LIMIT (SELECT {_UNREACHABLE_LIMIT}) OFFSET 0"
        return f"LIMIT {_UNREACHABLE_LIMIT} OFFSET 0"
