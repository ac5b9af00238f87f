"""This package adapts pretrained embeddings to a task, for search by cosine.

It learns the linear map x → x(I + W), with a ridge penalty that holds W near zero. Each dimension
of an embedding holds a little of the signal, so unlike FARM it drops no dimension and does not
limit the rank.

An `AdapterSupervision` wraps the supervision (classes, numbers or relevance judgements), and draws
a minibatch, called a `Block`, with the similarity that each pair of its rows should have.
`contrastive_loss` gives the contrastive loss of one block, and `learn_correction` minimises it by
Adam.

Read `fit.py` first, then `objective.py`, `supervision.py` and `judgements.py`.
"""
