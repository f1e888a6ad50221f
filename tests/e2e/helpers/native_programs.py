"""Programs whose native stack is known. Each sleeps in a read of its input, or with an argument
spins. A comment marks each line that a test looks for."""

import shutil
from pathlib import Path

import pytest

from harness import output_of

PRELUDE = r"""
#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#define KEPT __attribute__((noipa))
#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")
#define READY() write(1, "{\"label\": \"ready\"}\n", 19)
static volatile int spins;
KEPT static void rest(void)
{
    char byte;
    READY();
    while (spins) {}
    read(0, &byte, 1); // rest
    NO_TAIL_CALL;
}
"""

CHAIN = r"""
static inline __attribute__((always_inline)) void inlined(void)
{
    rest(); // inlined
}
KEPT void inner(void)
{
    volatile char locals[20000];
    for (int i = 0; i < sizeof locals; i++) // perf copies only pages that were touched
        locals[i] = 1;
    inlined(); // inner
    NO_TAIL_CALL;
}
KEPT void outer(void) { inner(); NO_TAIL_CALL; } // outer
int main(int argc, char **argv) { spins = argc > 1; outer(); return 0; } // main
"""

CXX = r"""
namespace shapes {
template <class T, int N> struct Grid {
    template <class F> KEPT void each(F visit) const { visit(T()); NO_TAIL_CALL; }
    KEPT void operator()(T) { each([](T) KEPT { rest(); NO_TAIL_CALL; }); NO_TAIL_CALL; }
};
}
int main(int argc, char **) { spins = argc > 1; shapes::Grid<double, 3>()(1); return 0; }
"""

RUST = r"""
use std::io::Read;
struct Pool<T>(T);
trait Drain { fn drain(&self); }
impl<T> Drain for Pool<T> {
    #[inline(never)]
    fn drain(&self) { rest(); println!(); }
}
#[inline(never)]
fn rest() {
    let spins = std::env::args().count() > 1;
    println!("{{\"label\": \"ready\"}}");
    while unsafe { std::ptr::read_volatile(&spins) } {}
    std::io::stdin().read(&mut [0]).unwrap(); // rest
}
fn main() { Pool(1u8).drain(); println!(); }
"""

# `waits` first returns from deep down, which leaves a whole chain of frames in what becomes its
# own locals.
STALE = r"""
KEPT void waits(int bytes)
{
#ifdef GROWS
    char *locals = alloca(bytes);
#else
    char locals[4000];
#endif
    if (bytes > 1) {
        READY();
        read(0, locals, 1);
    }
    NO_TAIL_CALL;
}
KEPT void long_gone(int depth) { depth ? long_gone(depth - 1) : waits(1); NO_TAIL_CALL; }
int main(void) { read(-1, 0, 0); write(-1, 0, 0); long_gone(30); waits(4000); return 0; }
"""

PLUGIN = "KEPT void NAME(void) { rest(); NO_TAIL_CALL; } void enter(void) { NAME(); NO_TAIL_CALL; }"

LOADER = r"""
int main(int argc, char **argv)
{
    rest();
    for (int i = 1; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_NOW);
        ((void (*)(void))dlsym(plugin, "enter"))();
        dlclose(plugin);
    }
}
"""

HANDLER = r"""
KEPT static void handler(int number) { rest(); NO_TAIL_CALL; }
KEPT void interrupted(void) { raise(SIGUSR1); NO_TAIL_CALL; }
int main(int argc, char **argv)
{
    spins = argc > 1;
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 17), .ss_size = 1 << 17}, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = FLAGS}, 0);
    interrupted();
    return 0;
}
"""

CLOCK = r"""
KEPT void watches(void) { for (struct timespec now;;) clock_gettime(CLOCK_MONOTONIC, &now); }
int main(void) { READY(); watches(); }
"""

# The code is: push %rax; call *%rdi
GENERATED = r"""
int main(void)
{
    char *code = mmap(0, 4096, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    __builtin_memcpy(code, "\x50\xFF\xD7", 3);
    ((void (*)(void (*)(void)))code)(rest);
}
"""

DEEP = r"""
KEPT void descend(int depth)
{
    volatile char locals[BYTES];
    locals[0] = 1;
    depth ? descend(depth - 1) : rest();
    NO_TAIL_CALL;
}
int main(int argc, char **argv) { spins = argc > 1; descend(DEPTH); return 0; }
"""

# DAMAGE may change the saved frame pointer, frame[0], or the return address, frame[1].
DAMAGED = r"""
KEPT static void keeps_frame_pointer(void) { rest(); __asm__ volatile("" ::: "rbp"); }
__attribute__((optimize("no-omit-frame-pointer"))) KEPT void damages(void)
{
    void *volatile *frame = __builtin_frame_address(0);
    DAMAGE;
    keeps_frame_pointer();
    NO_TAIL_CALL;
}
KEPT void caller(int bytes) { *(volatile char *)alloca(bytes) = 0; damages(); NO_TAIL_CALL; }
int main(void) { caller(8); return 0; }
"""

ORPHANED_THREAD = r"""
KEPT static void *survivor(void *first) { pthread_join((pthread_t)first, 0); rest(); return 0; }
int main(void)
{
    pthread_t thread;
    pthread_create(&thread, 0, survivor, (void *)pthread_self());
    pthread_exit(0);
}
"""

# It computes for a tenth of its time, and spends the rest in the kernel.
MOSTLY_IN_KERNEL = r"""
static long cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}
KEPT void computes(long until_ns)
{
    while (cpu_ns() < until_ns)
        for (volatile int i = 0; i < 10000; i++) {}
}
int main(void)
{
    static char room[1 << 20];
    int random = open("/dev/urandom", O_RDONLY);
    READY();
    for (;;) {
        long before_ns = cpu_ns();
        read(random, room, sizeof room);
        long after_ns = cpu_ns();
        computes(after_ns + (after_ns - before_ns) / 9);
    }
}
"""

HAS_TORCH = "import importlib.util; exit(not importlib.util.find_spec('torch'))"
TORCH = """
import torch
model, batch = torch.nn.Linear(64, 64), torch.rand(8, 64)
print('{"label": "ready"}', flush=True)
while True:
    model(batch).sum().backward()
"""


def build(source, *flags, name="job", language="c"):
    """Compiles in the current folder, and returns the program's path."""
    compiler = {"c": "gcc", "cc": "g++", "rs": "rustc"}[language]
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    path = Path(f"{name}.{language}")
    if language == "rs":
        path.write_text(source)
    else:
        path.write_text(PRELUDE + source)
        flags = ["-w", "-O2", "-fomit-frame-pointer", "-pthread", *flags]
    output_of(compiler, path, "-o", name, *flags)
    return Path(name).resolve()


def line_of(mark, path="job.c"):
    lines = Path(path).read_text().splitlines()
    (number,) = (at for at, line in enumerate(lines, 1) if line.endswith(f"// {mark}"))
    return number
