#include "ingest/foreign.h"

#include "base/error.h"

enum { ANYWHERE = -1, SEARCHED_BYTES = 512 };

#define SIGN(offset, literal)                                                                                          \
    offset, {                                                                                                          \
        literal, sizeof(literal) - 1                                                                                   \
    }
#define WEB_PAGE "it is a web page. Import the profile itself; if it was downloaded, check the address"
#define UNPACK(name, command)                                                                                          \
    "it is compressed with " name ", which is not read. Use `" command " FILE | profkit import -`"

static const struct {
    int offset;
    struct pk_text sign;
    const char *advice;
} signs[] = {
    {SIGN(0, "\3757zXZ\0"), UNPACK("xz", "xz -dc")},
    {SIGN(4, "1AY&SY"), UNPACK("bzip2", "bzip2 -dc")},
    {SIGN(0, "\x04\x22\x4d\x18"), UNPACK("lz4", "lz4 -dc")},
    {SIGN(0, "PK\3\4"), "it is a zip archive. Unpack it with `unzip`, and import the profile in it"},
    {SIGN(0, "7z\xbc\xaf\x27\x1c"), "it is a 7z archive. Unpack it, and import the profile in it"},
    {SIGN(257, "ustar"), "it is a tar archive. Unpack it with `tar -xf`, and import the profile in it"},
    {SIGN(0, "\177ELF"), "it is an ELF file, not a profile. Profile a program with `profkit record -- COMMAND`"},
    {SIGN(0, "gmon\1"),
     "it is gprof's gmon.out, which is not read. Profile the program with `profkit record -- COMMAND`"},
    {SIGN(0, "JAVA PROFILE "),
     "it is a Java heap dump (HPROF), which has no profile. Use `java -XX:StartFlightRecording`"},
    {SIGN(0, "Nettrace"), "it is a .NET trace. Convert it with `dotnet-trace convert --format Speedscope`"},
    {SIGN(0, "memray\0"), "it is a memray capture, which is not read. Record with `profkit record --heap -- COMMAND`"},
    {SIGN(0, "SIMPLEPERF"),
     "it is simpleperf's protobuf. Convert its perf.data with simpleperf's pprof_proto_generator.py"},
    {SIGN(ANYWHERE, " trace\0\0\0"),
     "it is a Go execution trace. Make a profile of it with `go tool trace -pprof=sync`"},
    {SIGN(ANYWHERE, "\"node_fields\""), "it is a V8 heap snapshot, which has no profile. Use `node --heap-prof`"},
    {SIGN(0, "v8-version,"), "it is the log of V8's --prof, which is not read. Use `node --cpu-prof`"},
    {SIGN(ANYWHERE, "Analysis of sampling "),
     "it is from macOS's sample. Fold it with FlameGraph's stackcollapse-sample.awk"},
    {SIGN(ANYWHERE, "Full thread dump "),
     "it is a Java thread dump. Fold it with FlameGraph's stackcollapse-jstack.pl"},
    {SIGN(0, "TRACE START"), "it is an Xdebug trace. Set xdebug.mode=profile, and import the cachegrind.out file"},
    {SIGN(ANYWHERE, "# To display the perf.data"), "it is the output of `perf report`. Import the perf.data itself"},
    {SIGN(0, "<?xml"), "it is XML, such as a picture in SVG. Import the profile that it was made from"},
    {SIGN(0, "<svg "), "it is a picture (SVG). Import the profile that it was drawn from"},
    {SIGN(0, "<!DOCTYPE html"), WEB_PAGE},
    {SIGN(0, "<!doctype html"), WEB_PAGE},
    {SIGN(0, "<html>"), WEB_PAGE},
};

const char *pk_foreign_advice(struct pk_text head) {
    head.length = head.length < SEARCHED_BYTES ? head.length : SEARCHED_BYTES;
    for (size_t i = 0; i < PK_COUNT(signs); i++) {
        struct pk_text sign = signs[i].sign;
        size_t offset = (size_t)signs[i].offset;
        if (signs[i].offset == ANYWHERE
                ? memmem(head.at, head.length, sign.at, sign.length) != NULL
                : offset + sign.length <= head.length && memcmp(head.at + offset, sign.at, sign.length) == 0)
            return signs[i].advice;
    }
    return NULL;
}
