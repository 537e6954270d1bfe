#include "bcc/exec_arguments.h"

void exec_arguments_init(struct exec_arguments *arguments, const struct exec_event *event,
			 size_t size, size_t max_words)
{
	size_t length = size - sizeof(*event);
	char *text = memcpy(xcalloc(length + 1, 1), event->text, length);
	const char *path = text, *word = text + strlen(text) + 1, *end = text + length;

	*arguments = (struct exec_arguments){ .argv0 = "", .cut = event->cut, .storage = text };
	vec_push(&arguments->words, path);
	/* A script's argv[0] has given way to its interpreter, perhaps an option, and its path. */
	for (const char *at = word; event->interpreted && at < end; at += strlen(at) + 1)
		if (strcmp(at, path) == 0) {
			word = at;
			break;
		}
	if (word < end) {
		arguments->argv0 = word;
		word += strlen(word) + 1;
	}
	for (; word < end; word += strlen(word) + 1) {
		if (arguments->words.count == max_words) {
			arguments->cut = true;
			break;
		}
		vec_push(&arguments->words, word);
	}
}

void exec_arguments_deinit(struct exec_arguments *arguments)
{
	vec_deinit(&arguments->words);
	free(arguments->storage);
}

char *exec_arguments_join(const struct exec_arguments *arguments, bool quoted)
{
	VEC(char) line = {};

	vec_for_each(word, &arguments->words) {
		/* Without quotes, an empty argument would not show at all. */
		bool in_quotes = quoted || !**word;

		if (word != arguments->words.items)
			vec_push(&line, ' ');
		if (in_quotes)
			vec_push(&line, '"');
		for (const char *at = *word; *at; at++) {
			if (quoted && (*at == '"' || *at == '\\'))
				vec_push(&line, '\\');
			vec_push(&line, *at);
		}
		if (in_quotes)
			vec_push(&line, '"');
	}
	for (const char *at = arguments->cut ? " ..." : ""; *at; at++)
		vec_push(&line, *at);
	vec_push(&line, '\0');
	return line.items;
}
