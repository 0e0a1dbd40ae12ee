"""Times programs natively and under each profiler, in turn, and prints Markdown tables."""
import argparse
import ctypes
import os
import random
import shlex
import signal
import statistics
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGETRACE = ROOT / "build/release/cli/pagetrace"
PROGRAMS = ROOT / "tests/bench/programs"
BUILT = ROOT / "build/test/tests"
MAPPER = f"{BUILT}/bench/mapper"
GIVE_UP_S = 30
PEER_S = 4
PR_SET_CHILD_SUBREAPER = 36

OURS = f"{PAGETRACE} -o p.json"
TOOLS = {
    "native": "",
    "pagetrace": OURS,
    "Massif": "valgrind -q --tool=massif --pages-as-heap=yes --trace-children=yes"
    " --massif-out-file=massif.%p",
    "strace -k": "strace -f -k --seccomp-bpf -e trace=%memory -o strace.out",
    "--stacks": f"{OURS} --stacks",
    "--touch": f"{OURS} --touch",
    "perf record": "perf record -q -e page-faults -c 1 --call-graph dwarf -o perf.data",
    "--heap": f"{OURS} --heap",
    "--heap-sample": f"{OURS} --heap-sample 32K",
    "heaptrack": "heaptrack -o heaptrack.out",
}

# A command is run as "TOOL COMMAND". Redis is timed by its client instead.
WORK = {
    "python3": f"/usr/bin/python3 {PROGRAMS}/sort_json.py",
    "g++": f"g++ -O1 -c -o templates.o {PROGRAMS}/templates.cc",
    "xz": "xz -6 -k -f -T1 words.txt",
    "go": "./trees",
    "java": "java -cp . Maps",
    "sqlite3": f"sqlite3 :memory: '.read {PROGRAMS}/index.sql'",
    "node": f"node {PROGRAMS}/objects.js",
    "dd": "dd if=/dev/zero of=/dev/null bs=1 count=3000000",
    "redis": "redis-server --port 0 --unixsocket redis.sock --save ''",
    "arenas": f"{MAPPER} arenas 400000",
    "grow-4GiB": f"{MAPPER} grow 4096",
    "shell": "sh -c 'for i in $(seq 100); do /bin/true; done'",
    "true": "/bin/true",
    "reserve-page": f"{MAPPER} reserve 4096",
    "reserve-1TiB": f"{MAPPER} reserve {1 << 40}",
    "pairs-4KiB": f"{MAPPER} pairs-4k 50000",
    "pairs-256KiB": f"{MAPPER} pairs-256k 50000",
    "musl-threads": "./mapper-musl blocks 50000",
    "perl": "perl -e 'my %h; $h{$_ * 7919} = [$_] for 1 .. 1000000'",
    "sort": "sort -R -o sorted.txt words.txt",
    "clang": f"clang++ -O1 -c -o templates.o {PROGRAMS}/templates.cc",
    "git": f"git -C {ROOT} --no-pager log -p --find-copies-harder -60",
    "awk": "awk '{ seen[$1 $2] = $0; seen[$2 $3] = $0; seen[$3 $1] = $0 }' words.txt",
    "jq": 'jq -R -s \'split("\\n") | map(split(" ")) | group_by(.[0]) | length\' words.txt',
    "objdump": "objdump -d /bin/bash",
    "gofmt": "sh -c 'gofmt -l $(go env GOROOT)/src/net/'",
    "grep": "grep -rc mmap /usr/include",
}
# heaptrack does not follow children, so the compiler proper stands in for g++.
HEAP_WORK = {
    "malloc": f"{BUILT}/bench/malloc_churn",
    "cc1plus": "./cc1plus -quiet -fpreprocessed -O1 -o templates.s templates.ii",
}


@dataclass
class Sample:
    seconds: float
    supervisor_kib: int
    output: str


def shell(command: str) -> None:
    subprocess.run(command, shell=True, check=True, capture_output=True)


def prepare() -> None:
    generator = random.Random(1)
    words = [f"{generator.getrandbits(28):x}" for _ in range(30_000)]
    lines = (" ".join(generator.choices(words, k=3)) for _ in range(130_000))
    Path("words.txt").write_text("\n".join(lines))
    shell(f"go build -o trees {PROGRAMS}/trees.go")
    shell(f"g++ -E -o templates.ii {PROGRAMS}/templates.cc")
    shell("ln -s $(g++ -print-prog-name=cc1plus) cc1plus")
    shell(f"javac -d . {PROGRAMS}/Maps.java")
    shell(f"musl-gcc -O2 -g -D_GNU_SOURCE -I{ROOT} -o mapper-musl {PROGRAMS}/mapper.c")


def reap_supervisor() -> int:
    """We are a subreaper, so the supervisor is left to us, with its peak RSS."""
    peak = 0
    try:
        while True:
            peak = max(peak, os.wait3(0)[2].ru_maxrss)
    except ChildProcessError:
        return peak


def load_redis(server: subprocess.Popen[bytes]) -> float:
    while server.poll() is None and not Path("redis.sock").exists():
        time.sleep(0.01)
    start = time.perf_counter()
    shell("redis-benchmark -s redis.sock -q -t set,lpush -n 100000 -r 100000 -d 200")
    seconds = time.perf_counter() - start
    shell("redis-cli -s redis.sock shutdown nosave")
    return seconds


def run(command: str) -> Sample | None:
    """None when it failed. One that takes too long is killed, and counts as that long."""
    with open("output.txt", "wb") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            shlex.split(command),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        limit = threading.Timer(GIVE_UP_S, os.killpg, (process.pid, signal.SIGKILL))
        limit.start()
        try:
            served = load_redis(process) if "redis-server" in command else None
        except subprocess.CalledProcessError:
            served = None
        status = process.wait()
        seconds = served or time.perf_counter() - start
        limit.cancel()
    Path("redis.sock").unlink(missing_ok=True)
    text = Path("output.txt").read_text(errors="replace")
    sample = Sample(seconds, reap_supervisor(), text)
    return sample if status == 0 or sample.seconds >= GIVE_UP_S else None


def measure(command: str, tools: list[str], rounds: int) -> dict[str, list[Sample]]:
    """A tool that has failed, or a peer that has had its time, sits out the later rounds."""
    samples: dict[str, list[Sample]] = {tool: [] for tool in tools}
    active = list(tools)
    warm_up = run(command)
    for _ in range(rounds * (5 if warm_up and warm_up.seconds < 0.1 else 1)):
        active.reverse()  # a run is slowed by the memory that the one before it freed
        for tool in list(active):
            sample = run(f"{TOOLS[tool]} {command}")
            samples[tool] += [sample] if sample else []
            peer = not TOOLS[tool].startswith(OURS) and tool != "native"
            if not sample or peer and sum(s.seconds for s in samples[tool]) > PEER_S:
                active.remove(tool)
    return samples


def median(samples: list[Sample]) -> float:
    return statistics.median(sample.seconds for sample in samples)


def ratio(samples: list[Sample], native: float) -> str:
    if not samples:
        return "failed"
    times = median(samples) / native
    lead = "over " if median(samples) >= GIVE_UP_S else ""
    return f"{lead}{times:.{2 if times < 10 else 0}f}x"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def table(names: list[str], tools: list[str], arguments: argparse.Namespace) -> None:
    tools = [t for t in tools if not arguments.no_peers or TOOLS[t].startswith(OURS)]
    heading("program", "native", *tools, "supervisor")
    for name in names:
        if arguments.only and name not in arguments.only.split(","):
            continue
        command = (WORK | HEAP_WORK)[name]
        samples = measure(command, ["native", *tools], arguments.rounds)
        native = median(samples["native"])
        ratios = [ratio(samples[tool], native) for tool in tools]
        memory = max((s.supervisor_kib for s in samples[tools[0]]), default=0)
        row(name, f"{native * 1000:.4g} ms", *ratios, f"{memory / 1024:.0f} MiB")


def programs(arguments: argparse.Namespace) -> None:
    table(list(WORK), ["pagetrace", "Massif", "strace -k"], arguments)


def options(arguments: argparse.Namespace) -> None:
    tools = ["pagetrace", "--stacks", "--touch", "perf record"]
    table(["python3", "g++", "sqlite3", "go"], tools, arguments)


def heap(arguments: argparse.Namespace) -> None:
    tools = ["--heap", "--heap-sample", "heaptrack"]
    table(["malloc", "sqlite3", "cc1plus", "perl", "python3"], tools, arguments)


def scale(arguments: argparse.Namespace) -> None:
    heading("beside or after", "a pair, native", "a pair", "supervisor", "profile")
    crowds = {"pairs": 20000, "mappings": 6000, "threads": 200, "processes": 100}
    for crowd, usual in crowds.items():
        for count in (usual, 10 * usual):
            command = f"{MAPPER} {crowd} {count}"
            samples = measure(command, ["native", "pagetrace"], 3)
            costs = [statistics.median(int(s.output) for s in samples[t]) for t in samples]
            memory = samples["pagetrace"][0].supervisor_kib / 1024
            size = Path("p.json").stat().st_size / 1000
            cells = [f"{cost:.0f} us" for cost in costs]
            row(f"{count:,} {crowd}", *cells, f"{memory:.0f} MiB", f"{size:.0f} kB")
    heading("short programs run", "each", "supervisor", "profile")
    for count in (1000, 10000):
        sample = run(f"{OURS} sh -c 'for i in $(seq {count}); do /bin/true $i; done'")
        assert sample
        size = Path("p.json").stat().st_size / 1e6
        each = f"{sample.seconds / count * 1000:.2f} ms"
        row(f"{count:,}", each, f"{sample.supervisor_kib / 1024:.0f} MiB", f"{size:.1f} MB")


def attach(arguments: argparse.Namespace) -> None:
    heading("redis under load", "time")
    for option in (None, "", "--touch", "--keep-stopping"):
        times = []
        for _ in range(1 if option == "--keep-stopping" else arguments.rounds):
            server = subprocess.Popen(shlex.split(WORK["redis"]), stdout=subprocess.DEVNULL)
            command = "true" if option is None else f"{OURS} {option} --pid {server.pid}"
            with subprocess.Popen(shlex.split(command), stderr=subprocess.DEVNULL):
                times.append(load_redis(server))
            server.wait()
        name = "alone" if option is None else f"--pid {option}"
        row(name, f"{statistics.median(times):.2f} s")


def reading(arguments: argparse.Namespace) -> None:
    views = "tree sites leaks sizes graph kinds phases threads processes".split()
    formats = "json folded massif pprof callgrind html".split()
    commands = [f"report --view {view} a.json" for view in views]
    commands += [f"report --format {name} a.json" for name in formats]
    commands += ["compare --max-growth 100% a.json b.json", "check --max anon=100T a.json"]
    times: dict[str, list[str]] = {command: [] for command in commands}
    for stacks in (100_000, 1_000_000):
        for name in ("a.json", "b.json"):
            shell(f"{BUILT}/bench/synthetic_profile --stacks {stacks} {name}")
        for command in commands:
            runs = [run(f"{PAGETRACE} {command}") for _ in range(3 if stacks < 1e6 else 1)]
            times[command].append(f"{median([r for r in runs if r]):.2f} s")
    heading("command", "100,000 stacks", "1,000,000 stacks")
    for command, cells in times.items():
        row(command.replace(" a.json", "").replace(" b.json", ""), *cells)


def page(arguments: argparse.Namespace) -> None:
    shell(f"{BUILT}/bench/synthetic_profile --stacks 100000 a.json")
    shell(f"{PAGETRACE} report --format html -o page.html a.json")
    print(flush=True)
    subprocess.run([BUILT / "bench/page_times", Path.cwd() / "page.html", Path.cwd()], check=True)


SECTIONS = {f.__name__: f for f in (programs, options, heap, scale, attach, reading, page)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of: {', '.join(SECTIONS)}")
    parser.add_argument("--only", help="programs, separated by commas")
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    if set(arguments.sections) - set(SECTIONS):
        parser.error(f"the sections are: {', '.join(SECTIONS)}")
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    with tempfile.TemporaryDirectory(prefix="pagetrace-bench-") as folder:
        os.chdir(folder)
        prepare()
        for name in arguments.sections or SECTIONS:
            SECTIONS[name](arguments)


if __name__ == "__main__":
    main()
