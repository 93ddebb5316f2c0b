"""The rules, in the order in which they are tried: deep causes before their symptoms."""

from lastgasp.diagnosis.rule import Rule
from lastgasp.diagnosis.rules import (
    aborts,
    binaries,
    concurrency,
    ending,
    heap,
    instructions,
    interpreter,
    lifetime,
    mapped_files,
    memcheck,
    pointers,
    stack,
    testimony,
)

RULES: list[Rule] = [
    # The memory checker saw the error itself.
    memcheck.view_of_unmapped_memory,
    memcheck.freed_callback,
    memcheck.freed_block_used,
    memcheck.block_overrun,
    # The process did not fail by itself.
    ending.time_limit,
    ending.oom_kill,
    ending.killed,
    ending.sent_from_outside,
    ending.forbidden_system_call,
    ending.asked_for,
    # The fault or the program's message names the cause.
    stack.stack_exhausted,
    mapped_files.file_cut_short,
    interpreter.dead_callback,
    instructions.unsupported_instruction,
    aborts.allocation_refused,
    interpreter.lost_reference,
    pointers.truncated_pointer,
    # The crashed stack runs through binaries that do not fit together.
    binaries.built_for_another_python,
    binaries.built_for_another_numpy,
    binaries.built_for_another_layout,
    binaries.shared_pybind11_table,
    binaries.symbol_from_another_library,
    binaries.two_copies_of_a_runtime,
    # The state of the process explains a fault that could mean many things.
    concurrency.threads_lost_in_fork,
    testimony.forked_on_macos,
    lifetime.thread_outlives_interpreter,
    lifetime.destructor_after_interpreter,
    interpreter.no_gil,
    instructions.division,
    aborts.uncaught_exception,
    pointers.dangling_array,
    concurrency.two_threads_in_one_library,
    heap.smashed_stack,
    heap.broken_heap,
    lifetime.finalizer,
    interpreter.damaged_object,
    lifetime.teardown,
    # Only the symptom is known.
    aborts.failed_check,
    aborts.terminated,
    aborts.plain_abort,
    mapped_files.bus_error,
    pointers.freed_memory,
    pointers.out_of_bounds,
    pointers.null_pointer,
    pointers.bad_pointer,
    testimony.only_the_ending,
    pointers.unexplained,
]
