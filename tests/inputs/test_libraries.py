"""Archives, Windows binaries, OpenMP libraries and kpack, against the code objects that went into them."""

import random
import shutil
import struct
import subprocess

import msgpack
import pytest
import zstandard

from amdgcn_tools.cli import batch
from amdgcn_tools.inputs import ReadOptions, code_objects, has_more_code_than, read_file, tools
from amdgcn_tools.inputs.folders import without_reached_kpacks

from support import CASES, SAMPLES, llvm_tool

CLANG, LIBRARIES = SAMPLES / "clang", SAMPLES / "libraries"
CODE_OBJECT, VARIANTS = CLANG / "kernels-gfx942.hsaco", LIBRARIES / "variants.hipfb"
GOOD = CASES / "faults" / "scratch_old.s"
FIGURES = ("vgprs", "sgprs", "lds_bytes_at_least", "scratch_bytes_at_least", "workgroup_size")


def figures(cli, *arguments):
    run = cli("occupancy", "--json", *arguments)
    assert (run.status, run.err) == (0, "")
    return sorted((each["name"], *map(each["resources"].get, FIGURES)) for each in run.json["kernels"])


def builds(cli, *arguments):
    kernels = cli("occupancy", "--json", *arguments).json["kernels"]
    return sorted({(each["target"], *each["configuration"].values()) for each in kernels})


def run(tool, *arguments, **options):
    subprocess.run([llvm_tool(tool), *map(str, arguments)], check=True, text=True, **options)


def archive(**members):
    """In the common form of `ar`, for short names."""
    return b"!<arch>\n" + b"".join(
        f"{name + '/':<48}{len(data):<10}`\n".encode() + data + b"\n" * (len(data) % 2)
        for name, data in members.items()
    )


def kpack(entries, is_compressed=True):
    """`entries` are a source, a GPU and a code object each."""
    toc, blobs, body = {}, [], struct.pack("<I", len(entries)) * is_compressed
    for ordinal, (source, gpu, code) in enumerate(entries):
        toc.setdefault(source, {})[gpu] = {"type": "hsaco", "ordinal": ordinal, "original_size": len(code)}
        blobs.append({"offset": 64 + len(body), "size": len(code)})
        frame = zstandard.compress(code)
        body += struct.pack("<I", len(frame)) + frame if is_compressed else code
    zstd = {"compression_scheme": "zstd-per-kernel", "zstd_offset": 64, "zstd_size": len(body)}
    table = {"toc": toc} | (zstd if is_compressed else {"compression_scheme": "none", "blobs": blobs})
    return struct.pack("<4sIQ48x", b"KPAK", 1, 64 + len(body)) + body + msgpack.packb(table)


def each_kind():
    files = [CODE_OBJECT, CLANG / "host.o", CLANG / "compressed.hipfb"]
    files += [LIBRARIES / name for name in ("windows.obj", "windows.dll", "openmp.so", "unlinked.o")]
    return {file.name: file.read_bytes() for file in files} | {
        "k.a": archive(host=(CLANG / "host.o").read_bytes()),
        "k.kpack": kpack([("k#0", "gfx942", CODE_OBJECT.read_bytes())]),
    }


@pytest.mark.parametrize("name", ["windows.obj", "windows.dll"])
def test_windows_binaries(cli, name):
    assert figures(cli, LIBRARIES / name) == figures(cli, CODE_OBJECT)


def test_a_windows_object_with_too_many_sections_for_the_usual_header(cli, tmp_path):
    source = "".join(f".section s{number}\n" for number in range(65300))
    source += f'.section .hip_fatbin\n.incbin "{CLANG / "compressed.hipfb"}"\n'
    run("llvm-mc", "-triple=aarch64-windows-msvc", "-filetype=obj", "-o", tmp_path / "k.obj", input=source)
    assert (tmp_path / "k.obj").read_bytes()[:4] == b"\0\0\xff\xff"
    assert figures(cli, tmp_path / "k.obj", "--target", "gfx942", "--kernel", "*") == figures(
        cli, CODE_OBJECT
    )


def test_an_offload_binary_of_version_2_has_several_images(cli, write):
    code, strings = CODE_OBJECT.read_bytes(), b"triple\0amdgcn-amd-amdhsa\0arch\0gfx942\0"
    pairs, first = struct.pack("<6Q", 160, 167, 17, 185, 190, 6), 160 + len(strings)
    header = struct.pack("<4sIQQQ", b"\x10\xff\x10\xad", 2, first + len(code), 32, 2)
    entry = struct.pack("<HHIQQQQ", 1, 1, 0, 112, 2, first, len(code))
    file = write(header + entry * 2 + pairs + strings + code, "k.bin")
    assert figures(cli, file, "--target", "gfx942") == sorted(figures(cli, CODE_OBJECT) * 2)


@pytest.mark.parametrize("flag", ["--format=gnu", "--format=bsd", "--format=coff", "--thin"])
def test_static_archives(cli, write, tmp_path, flag):
    members = [shutil.copy(CLANG / "host.o", tmp_path / "a_name_of_more_than_sixteen_characters.o")]
    members += [write("odd", "notes.txt"), LIBRARIES / "windows.obj", CODE_OBJECT]
    run("llvm-ar", flag, "rcs", tmp_path / "k.a", *members)
    assert figures(cli, tmp_path / "k.a", "--target", "gfx942") == sorted(figures(cli, CODE_OBJECT) * 3)
    run("llvm-ar", flag, "rcs", tmp_path / "k.a", LIBRARIES / "unlinked.o")
    result = cli("check", tmp_path / "k.a", "--require", "vgprs > 0")
    assert result.status == 2
    assert "unlinked.o for gfx942: its GPU code is LLVM bitcode that is not linked" in result.err


def test_an_archive_that_is_cut_between_two_members(cli, write, tmp_path):
    run("llvm-ar", "--format=gnu", "rcs", tmp_path / "k.a", CODE_OBJECT, CLANG / "host.o")
    data = (tmp_path / "k.a").read_bytes()
    result = cli("occupancy", write(data[: data.rindex(b"host.o/")], "k.a"))
    assert (result.status, "static library is cut off" in result.err) == (2, True)


def test_one_call_demangles_all_names():
    llvm_tool("llvm-cxxfilt")
    assert tools.demangle(["_Z1fv", "main", "_Z", "_Z9cut", "_Z1hf"]) == {"_Z1fv": "f()", "_Z1hf": "h(float)"}


def test_a_demangler_that_fails_leaves_the_symbols(write, monkeypatch):
    program = write("#!/bin/sh\nprintf 'f('\nexit 1\n", "bin/llvm-cxxfilt")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    assert tools.demangle(["_Z1fv"]) == {}


def test_a_linked_openmp_library(cli, write):
    library = LIBRARIES / "openmp.so"
    assert builds(cli, library) == [("gfx90a", "xnack-"), ("gfx942",)]
    images = [
        write(b"\x7fELF" + rest, f"{n}.co") for n, rest in enumerate(library.read_bytes().split(b"\x7fELF"))
    ]
    assert figures(cli, library) == figures(cli, *images[2:])


def host_object(tmp_path, section, *files, triple="x86_64-linux-gnu"):
    source = f".section {section}\n" + "".join(f'.incbin "{file}"\n.byte 0\n' for file in files)
    source += '.data\n.ascii "CCOB\\177ELF"\n'  # as a program that reads these formats has
    run("llvm-mc", f"-triple={triple}", "-filetype=obj", "-o", tmp_path / "host.o", input=source)
    return tmp_path / "host.o"


@pytest.mark.parametrize("triple", ["x86_64-linux-gnu", "x86_64-windows-msvc"])
def test_code_that_a_program_holds_as_plain_data(cli, tmp_path, triple):
    file = host_object(
        tmp_path, ".rodata", CODE_OBJECT, CLANG / "compressed.hipfb", CODE_OBJECT, triple=triple
    )
    assert figures(cli, file, "--target", "gfx942") == sorted(figures(cli, CODE_OBJECT) * 3)
    shutil.copy(GOOD, tmp_path)
    assert "host.o" in cli("check", "--json", tmp_path, "--require", "vgprs > 0").out


def test_an_openmp_object_that_was_linked_with_r(cli, tmp_path):
    library, images = LIBRARIES / "openmp.so", tmp_path / "images"
    run("llvm-objcopy", f"--dump-section=.llvm.offloading={images}", library, tmp_path / "unused")
    assert figures(cli, host_object(tmp_path, ".llvm.offloading.relocatable", images)) == figures(
        cli, library
    )


def test_bare_code_objects_in_a_library_have_their_variants(cli, write, tmp_path):
    members = {}
    for name, feature in (("on", "+xnack"), ("off", "-xnack")):
        members[name] = assembled(tmp_path, "gfx906", {"k": ""}, "", f"-mattr={feature}").read_bytes()
    members["old"] = assembled(tmp_path, "gfx700", {"k": ""}).read_bytes()
    file = write(archive(**members), "k.a")
    assert builds(cli, file) == [("gfx700",), ("gfx906", "xnack+"), ("gfx906", "xnack-")]
    assert builds(cli, file, "--target", "gfx906:xnack-") == [("gfx906", "xnack-")]


def test_the_unpacked_size_of_the_chosen_code_decides_on_a_glance(write):
    size, options = CODE_OBJECT.stat().st_size, ReadOptions("gfx942")
    packed = write(kpack([("k#0", gpu, CODE_OBJECT.read_bytes()) for gpu in ("gfx942", "gfx950")]), "k.kpack")
    files = [*map(str, (packed, GOOD, CODE_OBJECT, "missing"))]
    assert [has_more_code_than(2 * size + more, files, options) for more in (-1, 0)] == [True, False]


@pytest.mark.parametrize("is_compressed", [True, False])
def test_a_kpack_archive(cli, write, is_compressed):
    entries = [(f"lib/k.so#{number}", "gfx942", CODE_OBJECT.read_bytes()) for number in (0, 1)]
    file = write(kpack([("lib/k.so#0", "gfx950", b"junk"), *entries], is_compressed), "k.kpack")
    assert figures(cli, file, "--target", "gfx942") == sorted(figures(cli, CODE_OBJECT) * 2)
    assert "in lib/k.so#0 for gfx950: it is not a code object" in cli("occupancy", file).err


def test_a_library_that_points_to_kpack_archives(cli, write, tmp_path):
    marker = {"kernel_name": "lib/k.so", "kpack_search_paths": ["../.kpack/k_@GFXARCH@.kpack"]}
    section = write(msgpack.packb(marker) + bytes(9), "rocm/lib/marker")
    library = tmp_path / "rocm/lib/k.so"
    run("llvm-objcopy", f"--add-section=.rocm_kpack_ref={section}", CLANG / "host.o", library)
    assert f"is not in {tmp_path}/rocm/.kpack/k_*.kpack; install" in cli("occupancy", library).err
    for gpu in ("gfx942:xnack-", "gfx942:xnack+"):
        entries = [("lib/k.so#0", gpu, CODE_OBJECT.read_bytes()), ("lib/other.so#0", gpu, b"junk")]
        write(kpack(entries), f"rocm/.kpack/k_{gpu}.kpack")
    (tmp_path / "link.so").symlink_to(library)
    assert builds(cli, tmp_path / "link.so") == [("gfx942", "xnack+"), ("gfx942", "xnack-")]
    assert figures(cli, library, "--target", "gfx942:xnack+") == figures(cli, CODE_OBJECT)
    archives = sorted((tmp_path / "rocm/.kpack").iterdir())
    archives[0].write_bytes(kpack([("lib/k.so#0", "gfx942", CODE_OBJECT.read_bytes())]))
    cut = write(archives[0].read_bytes()[:-9], "rocm/cut.kpack")
    assert without_reached_kpacks([library, *archives, cut]) == [library, archives[1], cut]


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("gfx90a", [("gfx90a", "xnack+"), ("gfx90a", "xnack-")]),
        ("gfx90a:xnack-", [("gfx90a", "xnack-")]),
        ("gfx90a:sramecc+:xnack+", [("gfx90a", "xnack+")]),
        ("gfx1101", [("gfx1101",)]),
        ("gfx1100", [("gfx1100",)]),  # the generic build
        ("gfx11-generic", [("gfx11-generic", "gfx1103")]),
    ],
)
def test_a_target_chooses_among_builds(cli, target, expected):
    assert builds(cli, VARIANTS, "--target", target) == expected


def test_variants_are_labelled(cli):
    assert "xnack+" in cli("occupancy", VARIANTS, "--target", "gfx90a", "--kernel", "*rotate*").out
    choices = "choose from gfx11-generic, gfx1101, gfx90a:xnack+, gfx90a:xnack-"
    assert choices in cli("occupancy", VARIANTS, "--target", "gfx1200").err


def assembled(tmp_path, target, bodies, directives="", *more_flags):
    """A linked code object with a kernel of 100 VGPRs for each body, and no metadata."""
    source = "".join(
        f".text\n.p2align 8\n.globl {name}\n.type {name},@function\n{name}:\n{body}\ns_endpgm\n"
        f".size {name}, .-{name}\n.rodata\n.p2align 6\n.amdhsa_kernel {name}\n.amdhsa_next_free_vgpr 100\n"
        f".amdhsa_next_free_sgpr 8\n{directives}\n.end_amdhsa_kernel\n"
        for name, body in bodies.items()
    )
    flags = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", "-filetype=obj", "-o", tmp_path / "k.o"]
    run("llvm-mc", *flags, *more_flags, input=f".amdhsa_code_object_version 6\n{source}")
    run("ld.lld", "-shared", tmp_path / "k.o", "-o", tmp_path / "k.co")
    return tmp_path / "k.co"


@pytest.mark.parametrize(
    ("named", "target", "waves"),
    # 100 VGPRs take 112 of 1,024, or 120 of 1,536. A workgroup of 32 threads is one wave.
    [(None, "gfx11-generic", 9), ("gfx1100", "gfx1100", 12), ("gfx942", "gfx11-generic", 9)],
)
def test_a_generic_target_has_the_rules_of_its_family_or_of_a_member(cli, tmp_path, named, target, waves):
    file = assembled(tmp_path, "gfx11-generic", {"k": ""}, ".amdhsa_wavefront_size32 1")
    kernel = cli(
        "occupancy", "--json", file, "--workgroup-size", 32, *["--target", named] * bool(named)
    ).kernel
    assert (kernel["target"], kernel["occupancy"]["waves_per_simd"]) == (target, waves)


def test_tg_split_in_a_binary_descriptor(tmp_path):
    for value in (0, 1):
        file = assembled(tmp_path, "gfx942", {"k": ""}, f".amdhsa_accum_offset 4\n.amdhsa_tg_split {value}")
        (kernel,) = read_file(str(file), ReadOptions())
        assert kernel.descriptor.tg_split == value


@pytest.mark.parametrize("stage", ["cs", "ps"])
def test_a_pal_shader_is_a_kernel_with_its_assemblys_resources(cli, tmp_path, stage):
    body = "store volatile float %x, ptr addrspace(1) null\nret void"
    source = f"define amdgpu_{stage} void @main(float %x) {{\n{body}\n}}"
    for kind in ("asm", "obj"):
        run(
            "llc",
            "-mtriple=amdgcn--amdpal",
            "-mcpu=gfx1030",
            f"-filetype={kind}",
            "-o",
            tmp_path / kind,
            input=source,
        )
    assert figures(cli, tmp_path / "obj") == figures(cli, tmp_path / "asm") != []


def test_words_that_llvm_cannot_decode_leave_the_resources_and_a_partial_count(cli, tmp_path):
    # A tensor load as AMD's own assembler writes it. LLVM 22 reads its last word as a comparison.
    body = "ds_load_b32 v1, v0\n.long 0xd0310000, 0, 0x7c7c4844\nv_mov_b32 v2, v1"
    file = assembled(tmp_path, "gfx1250", {"k": body}, ".amdhsa_group_segment_fixed_size 4096")
    assert [each[1:4] for each in figures(cli, file)] == [(112, None, 4096)]
    result = cli("report", "--json", file)
    assert (result.status, result.kernel["resources"]["vgprs"]) == (2, 112)
    assert ["could not decode" in line for line in result.err.splitlines()] == [True]
    assert result.kernel["mnemonics"] == {"ds_load_b32": 1, "v_mov_b32_e32": 1, "s_endpgm": 1}
    assert cli("check", file, "--forbid", "tensor_*").status == 2


@pytest.fixture
def disassembled(monkeypatch):
    """The lines that llvm-objdump has given."""
    lines, disassemble = [], code_objects.disassemble
    llvm_tool("llvm-objdump")
    monkeypatch.setattr(
        code_objects,
        "disassemble",
        lambda *given: [lines.append(each) or each for each in disassemble(*given)],
    )
    return lines


def test_kernels_are_chosen_before_they_are_disassembled(cli, tmp_path, disassembled):
    filler = ".fill 100000, 4, 0xbf800000"
    bodies = {"a": filler, "k1": "L: s_cbranch_scc1 L", "b": filler, "k2": "ds_read_b32 v0, v0", "c": filler}
    kernels = cli("audit", "--json", assembled(tmp_path, "gfx908", bodies), "--kernel", "k?").json["kernels"]
    assert [(each["name"], len(each["loops"]), sorted(each["mnemonics"])[0]) for each in kernels] == [
        ("k1", 1, "s_cbranch_scc1"),
        ("k2", 0, "ds_read_b32"),
    ]
    assert len(disassembled) < 50


def test_a_chosen_kernel_keeps_its_callees(cli, tmp_path):
    source = CASES / "reported" / "callee-spill.s"
    run(
        "llvm-mc",
        "-triple=amdgcn-amd-amdhsa",
        "-mcpu=gfx942",
        "-filetype=obj",
        source,
        "-o",
        tmp_path / "k.o",
    )
    run("ld.lld", "-shared", tmp_path / "k.o", "-o", tmp_path / "k.co")
    assert cli("check", tmp_path / "k.co", "--kernel", "dispatch", "--require", "spills == 0").status == 1


CALLS = """
define internal void @before(ptr addrspace(3) %p) noinline { store volatile i32 1, ptr addrspace(3) %p
  ret void }
define amdgpu_kernel void @one(ptr addrspace(3) %p) { call void @before(ptr addrspace(3) %p)
  ret void }
define amdgpu_kernel void @other() { call void @after()
  ret void }
define hidden void @after() noinline { ret void }
declare hidden void @elsewhere()
define amdgpu_kernel void @open() { call void @elsewhere()
  ret void }
"""


@pytest.mark.parametrize("target", ["gfx942", "gfx1201", "gfx1250"])
@pytest.mark.parametrize("flags", [[], ["-function-sections"]])
def test_calls_are_followed_in_an_object_that_is_not_linked(cli, tmp_path, target, flags):
    file = tmp_path / "k.o"
    run(
        "llc",
        "-mtriple=amdgcn-amd-amdhsa",
        f"-mcpu={target}",
        "-filetype=obj",
        *flags,
        "-o",
        file,
        input=CALLS,
    )
    runs = [cli("check", file, "--kernel", name, "--forbid", "ds_*") for name in ("one", "other", "open")]
    assert [each.status for each in runs] == [1, 0, 2]


def test_a_large_library_is_tabled_with_no_disassembly_but_checked_with_it(
    cli, tmp_path, disassembled, monkeypatch
):
    monkeypatch.setattr(batch, "_MAX_BYTES_TO_READ_THROUGH", 0)
    bodies = {"none": "ds_bpermute_b32 v1, v0, v0", "dynamic": "v_mov_b32 v0, 4096\nds_read_b32 v0, v0"}
    file = assembled(tmp_path, "gfx908", bodies)
    kernels = cli("occupancy", "--json", file).json["kernels"]
    assert ([each["resources"]["lds_bytes"] for each in kernels], disassembled) == ([0, None], [])
    assert (
        cli("occupancy", "--json", file, "--kernel", "dynamic").kernel["resources"]["lds_bytes_at_least"]
        == 4100
    )
    file = assembled(tmp_path, "gfx908", bodies, ".amdhsa_group_segment_fixed_size 64")
    assert cli("check", file, "--require", "lds_bytes <= 64").status != 0


@pytest.mark.parametrize("name", each_kind())
def test_a_folders_binary_is_never_passed_over_however_named_or_cut(cli, write, tmp_path, name):
    data, draw = each_kind()[name], random.Random(name)
    shutil.copy(GOOD, tmp_path)
    rule = ["--require", "vgprs >= 0"]
    for size in [len(data), *draw.sample(range(64, len(data.rstrip(b"\0"))), 8)]:
        file = write(data[:size], "hidden" + draw.choice(["", ".elf", ".bin", ".dat"]))
        result = cli("check", "--json", tmp_path, *rule)
        assert file.name in result.out, size
        file.unlink()


def test_host_binaries_in_a_folder_are_passed_over(cli, write, tmp_path):
    for triple, name in [
        ("x86_64-linux-gnu", "a.o"),
        ("i386-linux-gnu", "b.o"),
        ("x86_64-windows-msvc", "a.obj"),
    ]:
        run("llvm-mc", f"-triple={triple}", "-filetype=obj", "-o", tmp_path / name, input="ret")
    write(archive(a=(tmp_path / "a.o").read_bytes()), "host.a")
    shutil.copy(GOOD, tmp_path)
    assert cli("check", tmp_path, "--require", "vgprs > 0").status == 0
    assert "it has no AMD GPU code" in cli("occupancy", tmp_path / "host.a").err


@pytest.mark.parametrize("name", each_kind())
def test_a_damaged_binary_gives_a_result_or_a_message(cli, write, name, monkeypatch):
    monkeypatch.setenv("PATH", "")
    whole, draw = each_kind()[name], random.Random(name)
    for _ in range(40):
        data = bytearray(whole)
        for _ in range(6):  # the headers and tables are at the two ends
            data[draw.choice([1, -1]) * int(draw.expovariate(1 / 300)) % len(data)] = draw.choice(
                [0, 1, 127, 255]
            )
        result = cli("occupancy", "--json", write(bytes(data), name))
        assert result.status == (2 if result.err else 0)


def test_a_limit_on_what_is_unpacked(cli, write, monkeypatch):
    monkeypatch.setattr("amdgcn_tools.inputs.spans.MAX_BINARY_BYTES", 1000)
    for name in ("k.kpack", "compressed.hipfb"):
        assert "it unpacks to more than" in cli("occupancy", write(each_kind()[name], name)).err
