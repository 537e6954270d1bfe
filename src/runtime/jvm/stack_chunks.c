/* The forms are those of oops/stackChunkOop.hpp and cpu/x86/stackChunkFrameStream_x86.inline.hpp.
 */
#include "runtime/jvm/stack_chunks.h"

#include "base/units.h"

#define MAX_CHUNK_BYTES (2 * MIB)

enum {
	MAX_CHUNKS = 256,
	FRAME_LINK_BYTES = 16, /* the frame pointer and the return address */
	/* In a chunk, these words of an interpreted frame count words from its frame pointer. */
	CALLER_SP_BELOW_FP = 8,
	LOCALS_BELOW_FP = 56,
};

struct chunk_walk {
	const struct hotspot *hotspot;
	const struct runtime_process *process;
	uint64_t time_ns;
	struct stack_copy copy; /* ends at the chunk's bottom */
	uint64_t sp;
	uint64_t own_sp; /* differs from it where a compiled frame has called an interpreted one */
};

void stack_chunks_deinit(struct stack_chunks *chunks)
{
	vec_deinit(&chunks->copy);
}

static bool take_copy(struct stack_chunks *chunks, pid_t pid, uint64_t address, size_t size)
{
	vec_reserve(&chunks->copy, size);
	return memory_read(pid, address, chunks->copy.items, size) == size;
}

bool stack_chunks_unchanged(struct stack_chunks *chunks, pid_t pid, const struct chunk_mark *mark)
{
	return !mark->size || (take_copy(chunks, pid, mark->address, mark->size) &&
			       hash_bytes(chunks->copy.items, mark->size) == mark->hash);
}

static uint64_t relative(const struct chunk_walk *walk, uint64_t base, uint64_t below)
{
	return base + 8 * stack_copy_word(&walk->copy, base - below);
}

/* Adds one frame and what was inlined in it, and moves to its caller. */
static bool step(struct chunk_walk *walk, struct unwound *stack)
{
	uint64_t pc = stack_copy_word(&walk->copy, walk->sp - 8), before = walk->sp;
	uint64_t bottom = walk->copy.address + walk->copy.size;
	uint64_t fp = relative(walk, walk->sp - FRAME_LINK_BYTES, 0);
	bool is_interpreted = hotspot_is_interpreter(walk->hotspot, pc);
	struct registers registers = { .values[REG_SP] = is_interpreted ? walk->sp : walk->own_sp,
				       .values[REG_FP] = fp,
				       .known = 1ULL << REG_SP | 1ULL << REG_FP,
				       .pc = pc };
	const struct jit_query query = { pc - 1, walk->time_ns, &registers, &walk->copy, false };
	struct jit_code code;

	if (!unwinder_find_generated(walk->process->unwinder, walk->process->pid, &query, &code) ||
	    code.rule.kind != RULE_RECIPES ||
	    code.rule.cfa.base != (is_interpreted ? REG_FP : REG_SP))
		return false;
	for (size_t i = 0; i < code.count; i++)
		if (!unwound_push(stack, code.frames[i], 0))
			return true;
	if (is_interpreted) {
		walk->own_sp = relative(walk, fp, CALLER_SP_BELOW_FP);
		walk->sp = relative(walk, fp, LOCALS_BELOW_FP) + 8 >= bottom
				   ? bottom
				   : fp + FRAME_LINK_BYTES;
	} else {
		walk->sp = walk->own_sp += code.rule.cfa.offset;
		walk->sp = walk->sp + FRAME_LINK_BYTES >= bottom ? bottom : walk->sp;
	}
	return walk->sp > before && walk->sp <= bottom;
}

static bool add_chunk(struct stack_chunks *chunks, const struct java_heap *heap,
		      const struct java_object *chunk, struct chunk_walk *walk,
		      struct unwound *stack, struct chunk_mark *mark)
{
	uint64_t bottom =
		heap->offsets[JDK_CHUNK_BOTTOM]
			? java_heap_number(heap, chunk, JDK_CHUNK_BOTTOM, 4)
			: (uint32_t)(java_heap_number(heap, chunk, JDK_CHUNK_SIZE, 4) -
				     java_heap_number(heap, chunk, JDK_CHUNK_ARGUMENTS, 4));
	uint64_t size = chunks->frames_offset + 8 * bottom;

	/* The fields must be those of the instant of the copy. */
	if (!java_heap_is(heap, chunk, JDK_STACK_CHUNK) || size > MAX_CHUNK_BYTES ||
	    !take_copy(chunks, heap->pid, chunk->address, size) ||
	    memcmp(chunks->copy.items, chunk->bytes, chunks->frames_offset) != 0)
		return false;
	if (!mark->size)
		*mark = (struct chunk_mark){ chunk->address, size,
					     hash_bytes(chunks->copy.items, size) };
	walk->copy = (struct stack_copy){ chunks->copy.items, chunk->address, size };
	walk->sp = walk->own_sp = chunk->address + chunks->frames_offset +
				  8 * java_heap_number(heap, chunk, JDK_CHUNK_SP, 4);
	while (walk->sp < chunk->address + size && stack->end == STACK_WHOLE)
		if (!step(walk, stack))
			return false;
	return true;
}

bool stack_chunks_unwind(struct stack_chunks *chunks, const struct java_heap *heap,
			 const struct hotspot *hotspot, const struct runtime_process *process,
			 uint64_t continuation, uint64_t time_ns, struct unwound *stack,
			 struct chunk_mark *mark)
{
	struct chunk_walk walk = { .hotspot = hotspot, .process = process, .time_ns = time_ns };
	uint64_t address = java_heap_follow(heap, continuation, JDK_CONTINUATION_TAIL);
	struct java_object chunk;

	/* The frames follow the fields, whose size in bytes the class has. */
	if (!chunks->frames_offset)
		chunks->frames_offset =
			hotspot_peek(heap->layout, heap->pid, heap->classes[JDK_STACK_CHUNK],
				     CLASS_LAYOUT, 4) &
			(sizeof(chunk.bytes) - 8);
	*mark = (struct chunk_mark){};
	stack->depth = 0;
	stack->end = STACK_WHOLE;
	for (int i = 0; address && stack->end == STACK_WHOLE; i++) {
		java_heap_read(heap, address, &chunk);
		if (i == MAX_CHUNKS || !chunks->frames_offset ||
		    !add_chunk(chunks, heap, &chunk, &walk, stack, mark))
			return false;
		address = java_heap_reference(heap, &chunk, JDK_CHUNK_PARENT);
	}
	/* Every thread's first frame is the same, so a walk that has gone astray ends elsewhere. */
	return !stack->depth || stack->end != STACK_WHOLE ||
	       !strcmp(stack->frames[stack->depth - 1]->name, "jdk.internal.vm.Continuation.enter");
}
