/* terminal TEXT COMMAND...: runs a command in a terminal, copies what it shows, and presses q once
 * it has shown TEXT. */
#include <pty.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    static char shown[1 << 20];
    size_t len = 0;
    int terminal, status;

    if (count < 3)
        return 2;
    if (forkpty(&terminal, NULL, NULL, &(struct winsize){.ws_row = 40, .ws_col = 120}) == 0) {
        execvp(arguments[2], arguments + 2);
        _exit(127);
    }
    for (ssize_t got; (got = read(terminal, shown + len, sizeof shown - 1 - len)) > 0;) {
        len += (size_t)got;
        if (strstr(shown, arguments[1]) && write(terminal, "q", 1) < 0)
            break;
    }
    fputs(shown, stdout);
    return wait(&status) < 0 || status != 0;
}
