"""Which of a query's candidates get a row. Training reads a few, which stand in for the many unlikely ones."""

from .compiled import step, wide_float
from .prior import LEAST_PRIOR, TINY
from .records import SOMEONE_ELSE_PLACE, Batch, Question, Scratch
from .steps import item_of

_ROUNDS = 4  # of sharing out the rows that the likeliest candidates cannot use


@step
def take_sample(scratch: Scratch, question: Question, candidates: int, batch: Batch, row: int) -> int:
    """Fill in the entities, hits and chances of a row of `batch`, and return the number of places used.

    Answers have places of their own, up to half of them. The others go to candidates at even steps along their
    chances, which follow the square root of the prior. Where all fit, every chance is 1.
    """
    places, found = batch.candidates.shape[1] - 1, 0.0
    for i in range(candidates):
        at = item_of(scratch.entries[i])
        found += scratch.correct[scratch.entity_of[at]]
        scratch.chances[i] = (scratch.sums[at].prior + LEAST_PRIOR) ** 0.5
    batch.hits[row, SOMEONE_ELSE_PLACE] = question.answers_stop - question.answers_start - found

    scale, answer_chance = 1 / TINY, 1.0
    if candidates > places:
        answer_places = found if found < places // 2 else places // 2
        scale, answer_chance = 0.0, answer_places / found if found else 1.0
        for _ in range(_ROUNDS):
            free, others = places - answer_places, TINY
            for i in range(candidates):
                certain = scale * scratch.chances[i] >= 1
                free -= certain
                others += 0.0 if certain else scratch.chances[i]
            scale = free / others

    place, rivals, answers = 0, wide_float(question.draw), wide_float(question.draw)
    for i in range(candidates):
        entity, chance = scratch.entity_of[item_of(scratch.entries[i])], scale * scratch.chances[i]
        chance = chance if chance < 1 else 1.0
        rivals += chance
        taken = rivals >= 1
        rivals -= taken
        if scratch.correct[entity]:
            answers += answer_chance
            taken = answers >= 1
            answers -= taken
        if taken and place < places:
            place += 1
            batch.candidates[row, place], batch.chances[row, place] = entity, chance
            batch.hits[row, place] = 1 / answer_chance if scratch.correct[entity] else 0.0
    return place
