#include "unwind/jit.h"

#include "base/units.h"
#include "unwind/module.h"

#define REOPEN_INTERVAL_NS (10 * NS_PER_MS)
/* A map that is slow to read gets at most this share of our time. */
#define READING_SHARE 10
#define JVM_START_NS NS_PER_S
#define MAX_JVM_CONSTANTS_BYTES (16 * MIB)
#define MAX_SETTINGS_BYTES (256 * KIB)

static bool has_module(const struct process *process, const char *prefix)
{
	vec_for_each(mapping, &process->space->mappings)
		if (mapping->file &&
		    !strncmp(basename(mapping->file->region.path), prefix, strlen(prefix)))
			return true;
	return false;
}

/* Flags may also come from the environment, as in JAVA_TOOL_OPTIONS and NODE_OPTIONS. */
static bool has_setting(const struct process *process, const char *setting)
{
	static const char *const files[] = { "cmdline", "environ" };
	_cleanup_free_ char *text = xmalloc(MAX_SETTINGS_BYTES);

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		size_t length =
			file_read_proc(process->owner.tid, files[i], text, MAX_SETTINGS_BYTES);

		for (size_t at = 0; at < length; at++)
			if (text[at] == '_') /* Node takes either. */
				text[at] = '-';
		if (memmem(text, length, setting, strlen(setting)))
			return true;
	}
	return false;
}

/* Java has had the command since 16. It is sought in the file, as the memory may be closed to us.
 */
static bool jvm_writes_maps(const struct process *process)
{
	static const char command[] = "Compiler.perfmap";
	struct module module;

	for (size_t at = 0; module_next(process->space, &at, &module);) {
		if (strcmp(module.object->module, "libjvm.so") != 0)
			continue;

		const Elf64_Shdr *section = elf_file_section(module.object->file, ".rodata");
		_cleanup_free_ char *constants =
			elf_file_load(module.object->file, section, MAX_JVM_CONSTANTS_BYTES);

		return !constants || memmem(constants, section->sh_size, command, sizeof(command));
	}
	return true;
}

static void advise_java(struct notes *notes, const struct process *process)
{
	pid_t pid = process->owner.pid;

	if (process->jit.java.reads_compiled_code ||
	    (process->jit.java.jvm && has_setting(process, "-Xint")))
		return;
	if (!has_setting(process, "+PreserveFramePointer"))
		notes_add(notes,
			  "Java process %d may have stacks that stop or skip frames in compiled "
			  "code; start it with -XX:+PreserveFramePointer",
			  pid);
	if (process->jit.map)
		return;
	if (!jvm_writes_maps(process))
		notes_add(
			notes,
			"Java process %d is too old to write a perf map, so compiled methods show "
			"as [jit]; load an agent that writes one, such as perf-map-agent%s",
			pid,
			process->jit.java.jvm ? ", or start it with -Xint, which is much slower"
					      : "");
	else
		notes_add(notes,
			  "Java process %d has no perf map, so compiled methods show as [jit]; run "
			  "`jcmd %d Compiler.perfmap` just before recording",
			  pid, pid);
}

static void advise_node(struct notes *notes, const struct process *process)
{
	if (!process->jit.map || !has_setting(process, "--interpreted-frames-native-stack"))
		notes_add(notes,
			  "Node process %d does not name all of its JavaScript frames; start it as "
			  "`node --perf-basic-prof --interpreted-frames-native-stack`",
			  process->owner.pid);
}

static void advise_dotnet(struct notes *notes, const struct process *process)
{
	/* The map leaves out precompiled methods, and those are what tell a lock from a rest. */
	if (!process->jit.map || !has_setting(process, "ReadyToRun=0"))
		notes_add(
			notes,
			".NET process %d does not name all of its methods, so its locks and sleeps "
			"may be judged idle; start it with DOTNET_PerfMapEnabled=3 "
			"DOTNET_ReadyToRun=0",
			process->owner.pid);
}

static void refresh_map(struct jit_names *names, struct process *process)
{
	struct jit_state *jit = &process->jit;
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

	if (!jit->map || !perf_map_refresh(jit->map)) {
		/* A deleted map still serves, until there is a new one. */
		struct perf_map *opened = perf_map_open(&process->owner);

		if (!opened) {
			jit->fresh_until_ns = start_ns + REOPEN_INTERVAL_NS;
			return;
		}
		perf_map_destroyp(&jit->map);
		jit->map = opened;
		perf_map_refresh(opened);
	}

	uint64_t spent_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;

	jit->fresh_until_ns = start_ns + (spent_ns > 10 * NS_PER_MS ? spent_ns * READING_SHARE : 0);
	if (perf_map_overflowed(jit->map))
		notes_add(names->notes,
			  "the perf map of process %d is so large that only its newest names are "
			  "used; with Node, --perf-basic-prof-only-functions makes it smaller",
			  process->owner.pid);
}

void jit_advise(struct jit_names *names, struct process *process)
{
	static const struct {
		const char *module;
		void (*advise)(struct notes *notes, const struct process *process);
	} runtimes[] = {
		{ "libjvm.so", advise_java },
		{ "libcoreclr.so", advise_dotnet },
		{ "libnode.so", advise_node },
		{ "node", advise_node },
	};
	char first[2];

	if (process->jit.advised)
		return;
	process->jit.advised = true;
	if (!process->jit.fresh_until_ns)
		refresh_map(names, process);
	if (!file_read_proc(process->owner.tid, "cmdline", first, sizeof(first)))
		return; /* It is gone, and its flags with it. */
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
		if (has_module(process, runtimes[i].module)) {
			runtimes[i].advise(names->notes, process);
			return;
		}
	}
	if (!process->jit.map)
		notes_add(names->notes,
			  "process %d runs generated code, which shows as [jit]; have its runtime "
			  "write the names to /tmp/perf-PID.map",
			  process->owner.pid);
}

/* Java writes its map only when asked, so it lacks what was compiled since. */
static void note_gap(struct jit_names *names, struct process *process)
{
	if (!process->jit.gap_noted && !process->jit.java.reads_compiled_code &&
	    has_module(process, "libjvm.so"))
		notes_add(names->notes,
			  "Java process %d has compiled code since it wrote its perf map, which "
			  "shows as [jit]; write the map again and record anew",
			  process->owner.pid);
	process->jit.gap_noted = true;
}

static void note_virtual_threads(struct jit_names *names, struct process *process)
{
	if (!process->jit.virtual_threads_noted)
		notes_add(
			names->notes,
			"Java process %d has virtual threads, whose waits block no thread and are "
			"not shown; `jcmd %d Thread.dump_to_file FILE` lists them",
			process->owner.pid, process->owner.pid);
	process->jit.virtual_threads_noted = true;
}

static uint32_t function_from_map(struct jit_names *names, struct process *process,
				  uint64_t address)
{
	struct perf_map_entry *entry = perf_map_find(process->jit.map, address);

	if (!entry) {
		note_gap(names, process);
		return 0;
	}
	if (!entry->tag) {
		_cleanup_free_ char *raw = perf_map_name(process->jit.map, entry);

		entry->tag = jit_frames_add(&names->frames, raw);
	}
	return entry->tag;
}

/* It is too early to say what such a one lacks. */
static bool is_starting_jvm(const struct process *process, uint64_t time_ns)
{
	return !process->jit.java.jvm && process->since_ns &&
	       time_ns < process->since_ns + JVM_START_NS && has_module(process, "libjvm.so");
}

void jit_find(struct jit_names *names, struct process *process, const struct jit_query *query,
	      struct jit_code *out)
{
	struct jit_state *jit = &process->jit;

	if (query->time_ns > jit->fresh_until_ns)
		refresh_map(names, process);
	java_seek(&jit->java, process->space, process->owner.tid, query->time_ns);
	if (!jit->advised && !is_starting_jvm(process, query->time_ns))
		jit_advise(names, process);
	if (java_find(&jit->java, &names->frames, process->owner.tid, query, out)) {
		if (jit->java.has_virtual_threads)
			note_virtual_threads(names, process);
		return;
	}

	uint32_t number = jit->map ? function_from_map(names, process, query->address) : 0;

	out->count = 1;
	out->has_generated_caller = false;
	out->frames[0] = jit_frames_get(&names->frames, number);
	out->rule = (struct rule){ .kind = RULE_FRAME_POINTER };
}

void jit_names_trim(struct jit_names *names, struct process_table *table)
{
	/* Processes hold the numbers of functions. */
	map_for_each(entry, &table->by_pid) {
		for (struct process *process = entry->pointer; process;
		     process = process->earlier) {
			java_forget(&process->jit.java);
			if (process->jit.map)
				perf_map_clear_tags(process->jit.map);
		}
	}
	jit_frames_deinit(&names->frames);
}
