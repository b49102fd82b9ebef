"""profkit as it is installed: from a fresh clone built with Clang, and from this build's Debian package."""

import os
import shutil
import subprocess

import pytest
from harness import BUILD, FIXTURES, ROOT, SANITIZED

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitized build is not one to install")

CONSUMER = """
#include <profkit/profkit.h>
int main(void) {
    static char block[64];
    struct profkit_options options = PROFKIT_OPTIONS_INIT;
    options.path = "api.pkp";
    options.heap_interval = 1;
    if (profkit_start(&options))
        return 1;
    profkit_alloc(NULL, block, sizeof block, 0);
    return profkit_stop();
}
"""


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def install_from_clone(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("the sources are not a git checkout")
    clone = folder / "clone"
    run("git", "clone", "--quiet", ROOT.as_uri(), clone)
    run(
        "cmake",
        "--preset=release",
        "-DCMAKE_C_COMPILER=clang",
        "-DCMAKE_BUILD_TYPE=Debug",
        "-DPROFKIT_WERROR=ON",
        cwd=clone,
    )
    run("cmake", "--build", "--preset=release", cwd=clone)
    run("cmake", "--install", "build/release", "--prefix", folder / "any-prefix", cwd=clone)
    shutil.rmtree(clone)
    return folder / "any-prefix"


def install_from_package(folder):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, cwd=folder)
    [package] = folder.glob("*.deb")
    assert "libsqlite3-0" in run("dpkg-deb", "--field", package, "Depends").stdout
    run("dpkg-deb", "--extract", package, folder / "root")
    return folder / "root" / "usr"


@pytest.fixture(scope="module", params=[install_from_clone, install_from_package])
def prefix(request, tmp_path_factory):
    return request.param(tmp_path_factory.mktemp("install"))


@pytest.fixture
def shell(prefix, tmp_path):
    [library] = prefix.rglob("libprofkit.so")
    env = os.environ | {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "PREFIX": str(prefix),
        "LIBDIR": str(library.parent),
        "HOME": str(tmp_path),
    }
    env.pop("PROFKIT_DB", None)
    return lambda script, program="bash": run(program, "-c", script, cwd=tmp_path, env=env)


def test_it_records_imports_and_draws(shell, prefix, tmp_path):
    assert str(prefix) in shell("profkit record --heap=exact -- grep libprofkit-preload /proc/self/maps").stdout
    assert "exact" in shell("profkit top --by=bytes").stdout
    shell(f"profkit import {FIXTURES}/corpus/pprof/postroom-cpu.pb.gz")
    shell("profkit flame -o f.png && profkit report > r.html")
    assert (tmp_path / "f.png").read_bytes().startswith(b"\x89PNG")
    assert "</html>" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("target", ["profkit::profkit", "profkit::static", "pkg-config"])
def test_another_project_links_the_library(shell, tmp_path, target):
    (tmp_path / "app.c").write_text(CONSUMER)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nfind_package(profkit 0.1 REQUIRED)\n"
        f"add_executable(app app.c)\ntarget_link_libraries(app {target})\n"
    )
    if target == "pkg-config":
        shell('cc app.c -o app $(PKG_CONFIG_PATH="$LIBDIR/pkgconfig" pkg-config --cflags --libs profkit)')
    else:
        shell('cmake -G Ninja -DCMAKE_PREFIX_PATH="$PREFIX" . && ninja')
    assert '"total": 64,' in shell('LD_LIBRARY_PATH="$LIBDIR" ./app && profkit top api.pkp --by=bytes --json').stdout


def test_the_man_page_has_the_commands_and_their_options(shell):
    page = shell('MANWIDTH=120 man --warnings -l "$PREFIX/share/man/man1/profkit.1"')
    assert page.stderr == ""
    assert all(words in page.stdout for words in ("profkit timeline [RUN]", "--fail-over", "--focus=RE", "heaptrack"))


def test_the_shells_complete_commands_options_values_and_runs(shell):
    shell(f"profkit import {FIXTURES}/cases/recursion.folded")

    def bash(*words):
        source = 'source "$PREFIX/share/bash-completion/completions/profkit"'
        script = f"{source}; COMP_WORDS=(profkit {' '.join(words)}); COMP_CWORD={len(words)}; _profkit"
        return shell(script + '; echo "${COMPREPLY[@]}"').stdout.split()

    def fish(line):
        source = 'source "$PREFIX/share/fish/vendor_completions.d/profkit.fish"'
        return [
            row.split("\t")[0] for row in shell(f"{source}; complete -C 'profkit {line}'", "fish").stdout.splitlines()
        ]

    assert bash("fl") == fish("fl") == ["flame"]
    assert bash("top", "--so") == fish("top --so") == ["--sort"]
    assert bash("top", "rec") == fish("top rec") == ["recursion"]
    assert bash("top", "--by", "=", "gr") == fish("top --by gr") == ["growth"]
    zsh = '_arguments() { print -l -- "$@" }; words=(profkit top --); CURRENT=3'
    specs = shell(f'{zsh}; source "$PREFIX/share/zsh/vendor-completions/_profkit"', "zsh").stdout
    assert ":value:(self cum)" in specs


def test_a_missing_library_is_named_by_its_package(tmp_path):
    nowhere = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    done = subprocess.run(
        ["cmake", "-G", "Ninja", "-S", ROOT, "-B", tmp_path, *nowhere], capture_output=True, text=True
    )
    assert done.returncode and "libsqlite3-dev" in done.stderr
