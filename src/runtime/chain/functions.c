#include "runtime/chain/functions.h"

#include "base/units.h"
#include "bpf/runtime/chain_walk.h"
#include "runtime/outside.h"

enum {
	MAX_KEPT_BYTES = 8 * MIB, /* a program may compile code without end */
};

/* How many of the bytes at `address` one piece of the copy gave. */
static size_t read_copied(const struct chain_copy *copy, uint64_t address, char *out, size_t size)
{
	for (size_t i = 0; i < CHAIN_PIECES; i++) {
		uint64_t offset = address - copy->pieces[i].address, held = copy->pieces[i].size;

		if (offset >= held || held > CHAIN_PIECE_WORDS * sizeof(copy->words[0]))
			continue;
		size = size < held - offset ? size : held - offset;
		memcpy(out, (const char *)&copy->words[CHAIN_PIECE_WORD(i, 0)] + offset, size);
		return size;
	}
	return 0;
}

bool chain_read(struct chain_memory *memory, uint64_t address, void *out, size_t size)
{
	size_t done = 0;

	for (size_t part = 1; part && done < size; done += part)
		part = read_copied(memory->copy, address + done, (char *)out + done, size - done);
	if (done == size || (memory->pid && runtime_read(memory->pid, address, out, size)))
		return true;
	memory->missed = true;
	memset(out, 0, size);
	return false;
}

uint64_t chain_read_word(struct chain_memory *memory, uint64_t address)
{
	uint64_t word;

	chain_read(memory, address, &word, sizeof(word));
	return word;
}

char *chain_read_text(struct chain_memory *memory, uint64_t address, uint64_t length)
{
	if (!length || length > CHAIN_MAX_TEXT_BYTES)
		return NULL;

	_cleanup_free_ char *text = xcalloc(1, length + 1);

	return chain_read(memory, address, text, length) ? take_ptr(&text) : NULL;
}

static void function_destroy(struct chain_function *function)
{
	free(function->name);
	free(function->file);
	vec_deinit(&function->lines);
	free(function);
}
DEFINE_CLEANUP(struct chain_function *, function_destroy)

static struct chain_function *describe(const struct chain_functions *functions,
				       struct chain_memory *memory)
{
	_cleanup_(function_destroyp) struct chain_function *function =
		xcalloc(1, sizeof(*function));

	functions->language->describe(functions->version, memory, memory->copy->words, function);
	return function->hidden || (function->name && function->file) ? take_ptr(&function) : NULL;
}

/*
 * Makes the function's loads again, and says whether it is still the one that was seen. The BPF
 * side cannot read a shared page that the process has yet to touch, so any load may have given it
 * zeros.
 */
static bool reload(const struct chain_layout *chain, pid_t pid, struct chain_copy *out)
{
	const struct chain_frame *frame = &out->frame;
	__u64 seen[CHAIN_WORDS];

	memset(out->words, 0, sizeof(seen));
	out->words[chain->function[frame->function & 1]] = frame->function & ~1ULL;
	for (uint32_t row = chain->function_load; row < CHAIN_LOADS; row++)
		chain_run_load(&chain->frame_loads[row], pid, out->words, row);
	for (uint32_t absent = 0; absent < 1U << CHAIN_LOADS;
	     absent += 2U << chain->function_load) {
		memcpy(seen, out->words, sizeof(seen));
		for (uint32_t row = 0; row < CHAIN_LOADS; row++)
			if (absent >> row & 1)
				memset(&seen[CHAIN_WORD(row, 0)], 0,
				       CHAIN_ROW_WORDS * sizeof(*seen));
		if (chain_fingerprint(chain, seen) == frame->fingerprint)
			return true;
	}
	return false;
}

static struct chain_function *read_from(const struct chain_functions *functions, pid_t pid,
					const struct chain_frame *frame)
{
	const struct chain_layout *chain = &functions->process->layout.chain;
	struct chain_copy live = { .frame = *frame };

	if (!reload(chain, pid, &live))
		return NULL;

	_cleanup_(function_destroyp) struct chain_function *function =
		describe(functions, &(struct chain_memory){ .copy = &live, .pid = pid });

	/* If it still lives, so did its parts while they were read. */
	return reload(chain, pid, &live) ? take_ptr(&function) : NULL;
}

/* A child that has exited had much of its code from its parent. */
static struct chain_function *read_live(const struct chain_functions *functions,
					const struct chain_frame *frame)
{
	return read_from(functions, functions->process->pid, frame)
		       ?: read_from(functions, functions->process->parent_pid, frame);
}

static uint64_t key_of(const struct chain_frame *frame)
{
	return hash_number(frame->function) ^ frame->fingerprint;
}

static const struct chain_function *keep(struct chain_functions *functions,
					 const struct chain_frame *frame,
					 struct chain_function *function)
{
	if (!function)
		return NULL;
	if (functions->bytes > MAX_KEPT_BYTES)
		chain_functions_deinit(functions);
	functions->bytes += sizeof(*function) + function->lines.count * sizeof(struct chain_line) +
			    strlen(function->name ?: "") + strlen(function->file ?: "");
	return map_insert(&functions->known, key_of(frame))->pointer = function;
}

void chain_functions_take_copy(struct chain_functions *functions, const struct chain_copy *copy)
{
	struct chain_memory memory = { .copy = copy };

	if (map_find(&functions->known, key_of(&copy->frame)))
		return;

	_cleanup_(function_destroyp) struct chain_function *copied = describe(functions, &memory);
	/* What did not fit in the copy may still be there to read. */
	struct chain_function *live = memory.missed ? read_live(functions, &copy->frame) : NULL;

	keep(functions, &copy->frame, live ?: take_ptr(&copied));
}

bool chain_functions_frame(struct chain_functions *functions, const struct chain_frame *frame,
			   const struct frame **out)
{
	struct frame_store *store = functions->process->frames;
	/* The top bit keeps it apart from the addresses that are the other keys. */
	uint64_t key = hash_number(hash_number(frame->function ^ (uintptr_t)functions) +
				   map_pair(frame->fingerprint, frame->position)) |
		       1ULL << 63;

	*out = map_pointer(&store->memos, key);
	if (*out)
		return true;

	const struct chain_function *function =
		map_pointer(&functions->known, key_of(frame))
			?: keep(functions, frame, read_live(functions, frame));

	if (!function || function->hidden)
		return function;

	_cleanup_free_ char *module =
		xasprintf("%s%s", function->group ?: "", basename(function->file));

	*out = frame_store_interpreted(store, function->name, module, function->file,
				       functions->language->line(function, frame->position));
	map_insert(&store->memos, key)->pointer = (void *)*out;
	return true;
}

void chain_functions_deinit(struct chain_functions *functions)
{
	map_for_each(entry, &functions->known)
		function_destroy(entry->pointer);
	map_deinit(&functions->known);
	functions->bytes = 0;
}
