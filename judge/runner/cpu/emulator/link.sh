# link.sh COMPILER PROGRAM RUNTIME SUBMISSION: links, and lists the functions by their source names.
set -e
compiler=$1 program=$2 runtime=$3 submission=$4

# Only the submission's own allocations are redirected: malloc, free, and each form of new and delete.
cat > renames <<END
malloc judge_malloc
free judge_free
_Znwm judge_new
_Znam judge_new_array
_ZdlPv judge_delete
_ZdaPv judge_delete_array
_ZdlPvm judge_sized_delete
_ZdaPvm judge_sized_delete_array
END
objcopy --redefine-syms=renames "$submission"

# The runtime comes first, so that its constructors run before the submission's.
"$compiler" -no-pie "$runtime" "$submission" -o "$program"
nm --defined-only "$program" | c++filt --no-params > symbols
