# link.sh COMPILER PROGRAM OBJECT...: links, and lists the functions by their names in the source.
set -e
compiler=$1 program=$2
shift 2
"$compiler" -no-pie "$@" -o "$program"
nm --defined-only "$program" | c++filt --no-params > symbols
