"""Every compiled variant of the stack machine agrees with the Python reference on generated programs."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, pairwise

import pytest
from hypothesis import HealthCheck, assume, example, given, settings
from hypothesis import strategies as st

from claims.dispatch.interpreters import chain, table, threaded
from claims.stack_machine import programs, reference
from claims.stack_machine.bytecode import (
    JUMPS,
    MEMORY_WORDS,
    STACK_EFFECT,
    STACK_WORDS,
    WORD,
    Instruction,
    Op,
    assemble,
)
from claims.stack_machine.process import Process
from claims.superinstructions import policies, shapes
from claims.superinstructions.compiler import fusable
from claims.superinstructions.interpreter import TRACE_LENGTH
from claims.superinstructions.jit import Jit

WORDS = st.sampled_from([0, 1, 2, 3, WORD // 2, WORD - 1]) | st.integers(0, WORD - 1)

# Every backward jump spends from one budget, in a cell that nothing else writes, so all programs halt.
FUEL = MEMORY_WORDS - 1
WHILE_FUEL_LASTS = assemble("LOAD fuel, PUSH 1, ADD, DUP, STORE fuel, PUSH 9, LESS", fuel=FUEL)
LOOP = "loop"

EDGE_CASES = assemble(
    f"""
    PUSH 7, PUSH 0, MOD, PUSH 0, PUSH 1, SUB, DUP, DUP, MUL, SWAP, DUP, PUSH 1, ADD, LESS
    PUSH {WORD - 1}, PUSH 7, MOD, PUSH 3, EQUAL, PUSH 9, DROP, HALT
    """
)
FULL_STACK = assemble("PUSH 1," * STACK_WORDS + "STORE 0, HALT")


def examples(count):
    return settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow, HealthCheck.filter_too_much],
    )


@st.composite
def any_programs(draw, favouring=()):
    """Draw opcodes that fit the stack, then aim each jump at any place where the stack is as deep."""
    menu = [*(op for op in Op if op != Op.HALT), LOOP, *favouring * 4]
    moves, depths = [Op.PUSH], [0, 1]
    for move in draw(st.lists(st.sampled_from(menu), min_size=8, max_size=30)):
        popped, _ = STACK_EFFECT.get(move, (0, 0))
        for fitting in [Op.PUSH] * (popped - depths[-1]) + [move if depths[-1] < 12 else Op.STORE]:
            taken, left = STACK_EFFECT.get(fitting, (0, 0))
            moves.append(fitting)
            depths.append(depths[-1] - taken + left)
    addresses = [0, *accumulate(len(WHILE_FUEL_LASTS) + 1 if move == LOOP else 1 for move in moves)]

    def one_of(places):
        return addresses[draw(st.sampled_from(places))]

    program = []
    for here, move in enumerate(moves):
        level = [place for place, depth in enumerate(depths) if depth == depths[here + 1]]
        if move == LOOP:
            target = one_of([place for place in level if place <= here])
            program += [*WHILE_FUEL_LASTS, Instruction(Op.JUMP_IF, target)]
        elif move in JUMPS:
            program.append(Instruction(move, one_of([place for place in level[::-1] if place > here])))
        elif move == Op.PATCH:
            program.append(Instruction(move, one_of([at for at, op in enumerate(moves) if op == Op.PUSH])))
        elif move in (Op.LOAD, Op.STORE):
            program.append(Instruction(move, draw(st.integers(0, 3))))
        else:
            program.append(Instruction(move, draw(WORDS) if move == Op.PUSH else 0))
    return [*program, Instruction(Op.HALT)]


def watched(program, on_hot=None, threshold=2):
    """A JIT with every hook on, so that one compiled interpreter serves all tests."""
    return Jit(program, on_hot or (lambda jit, address: None), threshold, poll=True, trace=True)


def assert_agrees(jit, program):
    assert jit.run() == reference.run(program)
    assert jit.trace == reference.trace(program)[-int(TRACE_LENGTH) :]


def path(program):
    return [address for address, _ in reference.trace(program)]


def draw_fusable(data, jit, spans):
    spans = [span for span in spans if fusable(jit.program, jit.depths, span)]
    assume(spans)
    return data.draw(st.sampled_from(spans))


def test_reference_gives_answers_known_beforehand():
    assert reference.run(programs.primes(30, printing=True)).output == [2, 3, 5, 7, 11, 13, 17, 19, 23, 29]
    assert reference.run(programs.self_rewriting(rounds=3, turns=2)).stack == [2 + 2 * 2 + 2 * 6]
    assert reference.run(EDGE_CASES).stack == [0, 1, 0, 1]


@pytest.mark.parametrize("interpreter", [chain, table, threaded], ids=lambda f: f.__name__)
@examples(100)
@given(program=any_programs())
@example(program=EDGE_CASES)
@example(program=FULL_STACK)
@example(program=programs.primes(50, printing=True))
@example(program=programs.self_rewriting(3, 4))
@example(program=programs.unpredictable(500))
def test_dispatch(interpreter, program):
    assert Process(program, interpreter).run() == reference.run(program)


@examples(100)
@given(any_programs())
@example(programs.primes(200))
def test_hooks_see_every_instruction(program):
    jit = watched(program)
    assert_agrees(jit, program)
    assert Counter(dict(enumerate(jit.runtime.heat.tolist()))) == Counter(path(program))


@examples(15)
@given(any_programs())
@example(EDGE_CASES)
@example(FULL_STACK)
def test_whole_program_fused_without_hooks(program):
    jit = Jit(program)
    jit.fuse(*shapes.tagged_spans(program, [address in jit.depths for address in range(len(program))]))
    assert jit.spans
    assert jit.run() == reference.run(program)


@examples(20)
@given(any_programs(favouring=(LOOP,)), st.integers(1, 2), st.data())
def test_unrolled_loop(program, unroll, data):
    jit = watched(program)
    jit.fuse(draw_fusable(data, jit, shapes.loops(program)), unroll=unroll)
    assert_agrees(jit, program)


@examples(25)
@given(any_programs(favouring=(LOOP, Op.JUMP_IF)), st.data())
def test_jump_into_the_middle_of_a_fused_pair(program, data):
    landings = {to for origin, to in pairwise(path(program)) if to != origin + 1}
    jit = watched(program)
    jit.fuse(draw_fusable(data, jit, [range(to - 1, to + 1) for to in sorted(landings)]))
    assert_agrees(jit, program)


@examples(25)
@given(any_programs(favouring=(LOOP, Op.PATCH)), st.data())
def test_program_rewrites_a_fused_instruction_and_runs_it_again(program, data):
    visited = path(program)
    patches = [(program[at].operand, when) for when, at in enumerate(visited) if program[at].op == Op.PATCH]
    targets = sorted({target for target, when in patches if target in visited[when:]})
    jit = watched(program)
    jit.fuse(draw_fusable(data, jit, [range(target, target + 2) for target in targets]))
    assert_agrees(jit, program)
    assert not jit.spans


@pytest.mark.parametrize("policy", [policies.grow, policies.compile_loop], ids=lambda f: f.__name__)
@examples(6)
@given(program=any_programs(favouring=(LOOP, Op.PATCH)))
@example(program=programs.self_rewriting(2, 12))
def test_fusing_at_run_time(policy, program):
    assert_agrees(watched(program, policy, threshold=4), program)


@pytest.mark.parametrize("deliver", [policies.install_by_interrupt, policies.install_by_planting])
@examples(8)
@given(program=any_programs(favouring=(LOOP,)))
@example(program=programs.primes(50))
def test_fusing_in_another_thread(deliver, program):
    """The program waits for each routine here, or it would halt before the first one arrived."""
    with ThreadPoolExecutor(1) as executor:
        background = policies.CompileInBackground(executor, deliver)

        def compile_and_wait(jit, address):
            background(jit, address)
            for job in background.jobs:
                job.result()

        assert_agrees(watched(program, compile_and_wait), program)


@examples(20)
@given(any_programs(favouring=(LOOP,)), st.data())
def test_breakpoint_in_fused_code_stops_at_every_visit(program, data):
    jit, stops = watched(program), []
    block = draw_fusable(data, jit, shapes.basic_blocks(program))
    address = data.draw(st.sampled_from(block))
    jit.fuse(block)
    jit.plant(address, lambda: stops.append((jit.pc, [0, *jit.stack][-1])))
    assert_agrees(jit, program)
    assert stops == [step for step in reference.trace(program) if step[0] == address]
