/* `ulimit -s` is set for the job, and may be less than mssample needs. */
#pragma once

/* Calls `run` on the main thread, with enough stack, and returns its result. */
int stack_run(int (*run)(int argc, char **argv), int argc, char **argv);
