"""After marking, the work splits by page: no two threads need write to the same one."""

import pytest

from claims.garbage_collection.collector.census import copy_of
from claims.garbage_collection.collector.collection import EVACUATE, STEPS, SWEEP, UPDATE, finish, held_words
from claims.garbage_collection.collector.threads import finish_in_parallel
from claims.garbage_collection.programs import LIST, checksum
from claims.garbage_collection.scenes import collect_up_to, fragmented, same_list

each_step = pytest.mark.parametrize("step", [SWEEP, EVACUATE, UPDATE], ids=["sweep", "evacuate", "update"])


def ready_for(step, pages):
    return collect_up_to(fragmented(pages, 2, compact_up_to=0 if step == SWEEP else 100), step)


@pytest.mark.claim("Sweeping, evacuation and pointer updates each split evenly by page", id="G13")
@each_step
def test_two_workers_each_do_half(jitfold, tally, step):
    heap = ready_for(step, 256)
    alone = jitfold(finish, heap, step, 0, 1).executed.instructions
    busier = max(jitfold(finish, heap, step, worker, 2).executed.instructions for worker in range(2))
    tally("the busier worker's share of the instructions", busier / alone, at_most=0.55)

    serial = copy_of(heap)
    finish_in_parallel(serial, 1, STEPS[step:])
    finish_in_parallel(heap, 2, STEPS[step:])
    same = (checksum(heap, LIST), held_words(heap)) == (checksum(serial, LIST), held_words(serial))
    tally("two threads keep what one does", same, exactly=1)


@pytest.mark.claim("Two threads sweep, evacuate and update pointers faster than one", id="G13")
@pytest.mark.usefixtures("two_free_cores")
@pytest.mark.parametrize("pages", [2_048, 4_096, 8_192])
@each_step
def test_two_threads_are_faster(jitfold, tally, step, pages):
    heap = ready_for(step, pages)
    two, one = (jitfold(finish_in_parallel, heap, workers, [step]).using(budget=1) for workers in (2, 1))
    with jitfold.observed("two cores may share their execution units or their path to memory"):
        two.assert_faster_than(one, by=1.2, same_result=same_list(LIST))
    before = checksum(heap, LIST)
    finish_in_parallel(heap, 2, STEPS[step:])
    tally("the list is as it was", checksum(heap, LIST) == before, exactly=1)
