/* How to leave HotSpot's frames on x86-64, where compiled code keeps no frame pointer. */
#pragma once

#include "runtime/jvm/hotspot_code.h"
#include "unwind/rule.h"

/* Whether the frame pointer of the interrupted interpreter is that of the innermost method. */
bool hotspot_interpreter_has_frame(const struct hotspot *hotspot, const struct registers *registers,
				   const struct stack_copy *stack);
struct rule hotspot_interpreter_rule(void);
struct rule hotspot_rule_at_call(const struct hotspot_blob *blob);
/* For code that was interrupted, perhaps with its frame half built or half taken down. */
struct rule hotspot_rule_at_interrupt(const struct hotspot_blob *blob, pid_t tid,
				      const struct registers *registers);
