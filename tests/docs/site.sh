#!/usr/bin/env bash
# scripts/site refuses each kind of mistake in a copy of the project. Run it once before, to install what it needs.
root=$(realpath "$(dirname "$0")/../..")
source "$root/tests/support/prints.sh"

cp -r "$root"/{*.md,LICENSE,.clang-format,docs,examples,include,scripts,tools} .
mkdir build
ln -s "$root/build/python" build/python

refuses() {
    if scripts/site >log 2>&1; then echo "scripts/site has passed." && exit 1; fi
    for message in "$@"; do prints "*$message*" cat log; done
}
printf '%s\n' '[a](no_page.md) [b](arrays.md#no-section) [c](../examples/no_file.cpp)' >>docs/tiles.md
echo '// [d](no_lesson.cpp)' >>examples/lessons/09_tiles.cpp
refuses no_page.md no-section no_file.cpp no_lesson.cpp

printf '%s\n' 'namespace kiln {' 'void bare();' '/// Said.' 'struct Whole {' '    int part;' '};' '}' >>include/kiln/cuda.hpp
refuses 'cuda.hpp:*: bare needs a comment' 'Whole::part needs a comment'
echo "scripts/site refuses broken links and names without a comment."
