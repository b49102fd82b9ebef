# Script mode: writes OUTPUT, a C file that defines the NUL-terminated array NAME with the bytes of INPUT.
file(READ "${INPUT}" hex HEX)
string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${hex}")
file(WRITE "${OUTPUT}" "const char ${NAME}[] = {${bytes}0};\n")
