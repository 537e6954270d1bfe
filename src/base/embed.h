/* Builds a text file into the program. mk/generated.mk rebuilds the object when it changes. */
#pragma once

/*
 * At file scope, on one line: EMBED(flame_script, "src/render/web/flame_svg.js");
 * declares `const char flame_script[]`, the file's bytes and a NUL. The name is global. The path
 * counts from the top of the tree or, for a file that make generates, from build/gen.
 */
#define EMBED(name, path)                         \
	__asm__(".pushsection .rodata\n"          \
		".globl " #name "\n"              \
		".hidden " #name "\n" #name ":\n" \
		".incbin \"" path "\"\n"          \
		".byte 0\n"                       \
		".popsection");                   \
	extern const char name[] __attribute__((visibility("hidden")))
