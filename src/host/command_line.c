/* A word is left out unless it has one of a few harmless shapes. */
#include "host/command_line.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/pattern.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define LETTERS LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define NAME_BYTES LETTERS DIGITS "._+-"
#define OMITTED "..."

#define FILE_NAMES                                                                                \
	"*.c *.cc *.cpp *.h *.o *.a *.so *.s *.rs *.go *.py *.rb *.js *.ts *.java *.jar *.php "   \
	"*.pl *.sh *.mk *.sql *.csv *.json *.xml *.yaml *.yml *.txt *.log *.tar *.gz *.xz *.zst " \
	"*.zip"
/* In any case, within a program's name or an option: what follows it is never kept. */
static const char *const secretive[] = { "pass", "secret", "token", "key",  "auth",
					 "cred", "crypt",  "echo",  "print" };

enum {
	MAX_BYTES = 4096,
	MAX_WORDS = 12,
	MAX_NAME = 64,
	MAX_OPTION = 32,
	MAX_VERB = 12,
	MAX_DIGITS = 3,
};

static bool consists_of(const char *word, const char *bytes, size_t limit)
{
	return *word && !word[strspn(word, bytes)] && strlen(word) <= limit;
}

static bool is_secretive(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(secretive); i++)
		if (strcasestr(word, secretive[i]))
			return true;
	return false;
}

/* Its name. A value may follow a single letter without a sign: -pSECRET. */
static char *abridge_option(const char *word)
{
	size_t size = word[1] == '-' ? strspn(word, LOWER "-") : 1 + !!strspn(word + 1, LETTERS);

	if (size > MAX_OPTION || (word[1] == '-' && word[size] && word[size] != '='))
		return NULL;
	/* make -j2 */
	if (!strncmp(word, "-j", 2) && consists_of(word + 2, DIGITS, MAX_DIGITS))
		return xstrdup(word);
	size += word[size] == '=';
	return xasprintf("%.*s%s", (int)size, word, word[size] ? OMITTED : "");
}

/* Its scheme, host and port. A path may be a token, too. */
static char *abridge_url(const char *word)
{
	int scheme = (int)strspn(word, LOWER "+");
	const char *host = word + scheme + strlen("://"), *end = host + strcspn(host, "/?#");
	const char *user_end = strrchr(host, '@');

	host = user_end ? user_end + 1 : host;
	if (host > end || host + strspn(host, NAME_BYTES ":[]") != end || end - word > MAX_BYTES)
		return NULL;
	return xasprintf("%.*s://%.*s%s", scheme, word, (int)(end - host), host,
			 *end ? "/" OMITTED : "");
}

static char *abridge_word(const char *word, const char *before, bool is_first)
{
	const char *name = basename(word);

	if (is_secretive(before) && (is_first || *before == '-') && !strchr(before, '='))
		return NULL;
	if (*word == '-')
		return abridge_option(word);
	if (!strncmp(word + strspn(word, LOWER "+"), "://", strlen("://")))
		return abridge_url(word);
	if (consists_of(word, NAME_BYTES "/", MAX_BYTES) && strlen(name) <= MAX_NAME &&
	    pattern_list_matches(FILE_NAMES, name))
		return xstrdup(name);
	/* git fetch, sleep 3 */
	if (is_first && (consists_of(word, LOWER "-", MAX_VERB) ||
			 consists_of(word, DIGITS ".", MAX_DIGITS + !!strchr(word, '.'))))
		return xstrdup(word);
	return NULL;
}

char *command_line_abridge(const char *words, size_t size)
{
	const char *before = basename(words), *word = words + strlen(words) + 1;
	bool omitting = false;

	/* A program may write anything over its arguments. */
	if (!consists_of(before, NAME_BYTES, MAX_NAME) || strchr(words, ' '))
		return xstrdup("");

	char *line = xstrdup(before);

	for (int count = 1; word < words + size && count <= MAX_WORDS; count++) {
		/* A word that was cut off may have lost what would have told it apart. */
		bool whole = word + strlen(word) < words + size && count < MAX_WORDS;
		_cleanup_free_ char *kept = whole ? abridge_word(word, before, count == 1) : NULL;

		if (kept || !omitting) {
			_cleanup_free_ char *start = line;

			line = xasprintf("%s %s", start, kept ?: OMITTED);
		}
		omitting = !kept;
		before = word;
		word += strlen(word) + 1;
	}
	return line;
}

char *command_line_read(pid_t pid)
{
	_cleanup_free_ char *path = xasprintf("/proc/%d/cmdline", pid);
	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
	char words[MAX_BYTES + 1] = "";
	ssize_t size = fd < 0 ? 0 : read(fd, words, MAX_BYTES);

	return size > 0 ? command_line_abridge(words, size) : NULL;
}
