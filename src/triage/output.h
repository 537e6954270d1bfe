/* Prints triage's figures and verdict. */
#pragma once

#include "triage/verdict.h"

void triage_print_text(const struct figures *figures, const struct triage_verdict *verdict);
void triage_print_json(const struct figures *figures, const struct triage_verdict *verdict);

/* Whether the process did enough to be worth a row. */
static inline bool process_is_active(const struct process_figures *process)
{
	return process_load(process) + process->queued + process->stuck + process->locked >= 0.005;
}
