"""Generates a C project, whose build is made of many short-lived processes."""

from pathlib import Path

MAKEFILE = """\
program: $(patsubst %.c,%.o,$(wildcard *.c))
\tgcc -o $@ $^
%.o: %.c
\tgcc -O2 -c -o $@ $<
"""
UNIT = """\
#include <string.h>

unsigned long hash_{number}(const char *text)
{{
    unsigned long hash = {number};
    for (size_t i = 0; i < strlen(text); i++)
        hash = hash * 31 + (unsigned char)text[i];
    return hash;
}}
"""


def generate(folder: Path, files: int) -> list[str]:
    """Gives the command that builds the whole project afresh."""
    folder.mkdir()
    (folder / "Makefile").write_text(MAKEFILE)
    (folder / "main.c").write_text("int main(void) { return 0; }\n")
    for number in range(1, files):
        (folder / f"unit_{number}.c").write_text(UNIT.format(number=number))
    return ["make", "-j2", "--always-make", "--silent", "-C", str(folder)]
