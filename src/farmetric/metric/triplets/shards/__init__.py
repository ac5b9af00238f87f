"""This package splits the rows into shards, so that a fit takes time linear in their number.

A shard is a random, stratified sample of bounded size, and every triplet lies within one shard.
The loss in Equation 4 and its gradient are then sums over the shards, which can be computed on
threads or on the workers of a cluster.

A `Source` wraps the caller's rows. `assignment` chooses the rows of each shard, `scaling`
standardises them, and a `ShardPlan` has the source build `Shards` from both when they are needed.
`Shards.map` then runs a method of `Shard` on each shard, wherever it lives.

Read `shard.py` first: it computes the distances of Equation 3, the loss and the gradients.
"""
