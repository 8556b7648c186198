"""profcast does its main job away from the checkout, however it got there."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from safety import PROGRAMS, assert_sampled, compile_program, need
from support import ROOT, running
from support.running import output_of

PARENT = """
cmake_minimum_required(VERSION 4.4)
project(parent C)
{finds_profcast}
add_executable(worker "{source}")
target_compile_definitions(worker PRIVATE STARTS)
target_link_libraries(worker PRIVATE profcast::profcast)
install(TARGETS worker)
"""


@pytest.fixture(scope="module")
def packages(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    output_of("cpack", "--config", build / "CPackConfig.cmake", "-B", folder, umask=0o077)
    return folder


@pytest.fixture(scope="module")
def deb(packages):
    need("dpkg-shlibdeps")
    (package,) = packages.glob("*.deb")
    return package


@pytest.fixture(scope="module", params=["cmake --install", "deb", "moved tarball"])
def prefix(request, build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("root")
    if request.param == "deb":
        output_of("dpkg-deb", "--extract", request.getfixturevalue("deb"), folder)
        return folder / "usr"
    if request.param == "cmake --install":
        output_of("cmake", "--install", build, "--prefix", folder / "prefix")
        return folder / "prefix"
    (tarball,) = request.getfixturevalue("packages").glob("*.tar.gz")
    output_of("tar", "-xf", tarball, "-C", folder)
    (unpacked,) = folder.iterdir()
    return unpacked.rename(folder / "moved here")


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("worker"), "gcc", "worker.c")


def assert_profiles(folder, command, **variables):
    """Runs in a new folder, and checks the CPU and heap profiles of `work`."""
    folder.mkdir()
    outcome = running.profile(
        folder, folder, command, running.PUNISHING, home="linked",
        env={name: str(value) for name, value in variables.items()},
    )
    assert_sampled(outcome)
    assert "worked" in outcome.stdout and "cannot" not in outcome.stderr


def assert_every_home_works(build, folder, command, library, worker):
    """Each of the four files is found from another."""
    shows_locks = ["sh", "-c", 'grep -q libprofcast-locks /proc/self/maps && exec "$0"', worker]
    assert_profiles(
        folder / "run", [command, "run", "--contention-interval=1ms", "--", *shows_locks]
    )
    # LD_PRELOAD cannot hold a space.
    search = {"LD_LIBRARY_PATH": library.parent}
    assert_profiles(folder / "preload", [worker], LD_PRELOAD=library.name, **search)
    embedder = shutil.copy(running.host(build, "lib_linked_embedder"), folder)
    assert_profiles(
        folder / "embedded", [worker], LD_PRELOAD=f"{library.name}:{embedder}", PROFCAST_TREE="off",
        **search,
    )


def test_an_installation_profiles_in_every_home(build, prefix, worker, tmp_path):
    library = prefix / "lib/profcast/libprofcast.so"
    assert_every_home_works(build, tmp_path, prefix / "bin/profcast", library, worker)


def test_links_to_an_installation_work(build, prefix, worker, tmp_path):
    command, library = tmp_path / "renamed", tmp_path / "libprofcast.so"
    command.symlink_to(prefix / "bin/profcast")
    library.symlink_to(prefix / "lib/profcast/libprofcast.so")
    assert_every_home_works(build, tmp_path, command, library, worker)


def test_copies_in_one_folder_work(build, worker, tmp_path):
    prefix, flat = tmp_path / "prefix", tmp_path / "flat"
    output_of("cmake", "--install", build, "--prefix", prefix)
    shutil.copytree(prefix / "lib/profcast", flat)
    shutil.copy(prefix / "bin/profcast", flat)
    shutil.rmtree(prefix)
    assert_every_home_works(build, tmp_path, flat / "profcast", flat / "libprofcast.so", worker)


def test_a_lone_copy_takes_nothing_from_the_folders_next_to_its_own(build, tmp_path):
    output_of("cmake", "--install", build, "--prefix", tmp_path)
    for name in "profcast", "libprofcast.so":
        (tmp_path / f"only-{name}").mkdir()
        shutil.copy(build / name, tmp_path / f"only-{name}")

    command = running.profile(tmp_path / "only-profcast", tmp_path, ["true"], status=2)
    library = running.profile(tmp_path / "only-libprofcast.so", tmp_path, ["true"], home="preload")

    assert "cannot find libprofcast.so" in command.stderr
    assert "cannot run the profcast command" in library.stderr


def test_no_binary_searches_a_folder_of_the_build(prefix):
    binaries = [prefix / "bin/profcast", *prefix.glob("lib*/**/*.so")]
    assert len(binaries) == 6
    assert not re.search("RPATH|RUNPATH", output_of("readelf", "--dynamic", *binaries))


def test_pkg_config_links_a_program(prefix, tmp_path):
    (description,) = prefix.glob("**/profcast.pc")
    environment = os.environ | {"PKG_CONFIG_PATH": str(description.parent)}
    output_of(
        "sh", "-c", 'eval "gcc -DSTARTS \\"\\$0\\" $(pkg-config --cflags --libs profcast)"',
        PROGRAMS / "worker.c", cwd=tmp_path, env=environment,
    )

    assert "[libprofcast.so.0]" in output_of("readelf", "--dynamic", tmp_path / "a.out")
    assert_profiles(tmp_path / "run", [tmp_path / "a.out"], LD_LIBRARY_PATH=description.parents[1])


def configure_parent(folder, finds_profcast, *options):
    (folder / "CMakeLists.txt").write_text(
        PARENT.format(finds_profcast=finds_profcast, source=PROGRAMS / "worker.c")
    )
    output_of("cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja", *options)


def test_find_package_links_a_program(prefix, tmp_path):
    finds = "find_package(profcast 0.1 REQUIRED)"
    configure_parent(tmp_path, finds, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path / "build")
    assert_profiles(tmp_path / "run", [tmp_path / "build/worker"])


def test_the_deb_depends_on_what_is_linked_and_what_is_loaded_later(deb, tmp_path):
    output_of("dpkg-deb", "--extract", deb, tmp_path)
    linked = re.findall(
        r"NEEDED.*\[(.*)\]", output_of("readelf", "--dynamic", tmp_path / "usr/bin/profcast")
    )
    sources = "".join(path.read_text() for path in ROOT.glob("[cesv]*/**/*.c"))
    loaded = re.findall(r'library_load\("(.*?)"', sources)
    owners = {
        output_of("dpkg-query", "--search", f"*-linux-gnu/{name}").split(":")[0]
        for name in linked + loaded
    }

    assert {"libcurl4", "libmicrohttpd12", "libdw1"} <= owners
    assert owners <= set(re.split("[ ,\n]", output_of("dpkg-deb", "--field", deb, "Depends")))


def test_the_deb_has_the_unit_and_its_settings_but_enables_nothing(deb, tmp_path):
    output_of("dpkg-deb", "--raw-extract", deb, tmp_path / "root")
    root = tmp_path / "root"
    unit = (root / "usr/lib/systemd/system/profcast-agent.service").read_text()
    drop_in = (root / "usr/share/doc/profcast/deploy/systemd/preload.conf").read_text()
    settings = re.search(r"--config (\S+)", unit)[1]

    assert (root / "DEBIAN/conffiles").read_text().split() == [settings]
    assert [path for path in root.glob("etc/**/*") if not path.is_dir()] == [root / settings[1:]]
    assert not list(root.glob("**/*.wants"))
    assert (root / re.search(r"LD_PRELOAD=/(\S+)", drop_in)[1]).is_file()


def test_everyone_can_read_the_packages_files(deb, packages):
    (tarball,) = packages.glob("*.tar.gz")
    listing = output_of("dpkg-deb", "--contents", deb) + output_of("tar", "-tvf", tarball)
    modes = {line.split()[0] for line in listing.splitlines()}
    assert modes == {"drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx"}


def snapshot_repository(folder):
    """A git repository of the checkout as it is now, committed or not."""
    if not (ROOT / ".git").exists():
        pytest.skip("the source is not a git checkout")
    git = [need("git"), f"--git-dir={folder}", f"--work-tree={ROOT}"]
    output_of("git", "init", "--bare", "--initial-branch=main", folder)
    output_of(*git, "add", "--all")
    output_of(*git, "-c", "user.name=test", "-c", "user.email=test@localhost", "-c",
              "commit.gpgsign=false", "commit", "--no-verify", "--message=Snapshot")
    return folder.as_uri()


def test_fetch_content_builds_it_and_leaves_the_parent_alone(worker, tmp_path):
    url, folder = snapshot_repository(tmp_path / "repository"), tmp_path / "build"
    fetches = (
        f'include(FetchContent)\nFetchContent_Declare(profcast GIT_REPOSITORY "{url}" GIT_TAG main)'
        "\nFetchContent_MakeAvailable(profcast)"
    )
    (folder / ".cmake/api/v1/query").mkdir(parents=True)
    (folder / ".cmake/api/v1/query/codemodel-v2").touch()

    configure_parent(tmp_path, fetches)

    targets = {
        target["name"]: target
        for target in map(json.loads, map(Path.read_text, folder.glob(".cmake/**/target-*.json")))
        if not target.get("imported")
    }
    cache = dict(re.findall(r"^(\w+):\w+=(.*)", (folder / "CMakeCache.txt").read_text(), re.M))
    of_cmake = r"_*(cmake|fetchcontent|pkg_?config|find_package|git|gnuinstalldirs|parent|prefix)_"
    assert [name for name in targets if not name.startswith("profcast")] == ["worker"]
    assert [key for key in cache if not re.match(f"{of_cmake}|.*profcast", key, re.I)] == []
    assert cache["CMAKE_BUILD_TYPE"] == "" and not (folder / "compile_commands.json").exists()
    assert "compileCommandFragments" not in targets["worker"]["compileGroups"][0]

    # Only the parent's own target, which has to bring the engine and the command with it.
    configure_parent(tmp_path, fetches, "-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_C_FLAGS_DEBUG=")
    output_of("cmake", "--build", folder, "--target", "worker")
    assert_profiles(tmp_path / "linked", [folder / "worker"])
    assert_profiles(tmp_path / "run", [folder / "_deps/profcast-build/profcast", "run", worker])
    output_of("cmake", "--install", folder, "--prefix", tmp_path / "prefix")
    assert [path.name for path in (tmp_path / "prefix").glob("**/*")] == ["bin", "worker"]
