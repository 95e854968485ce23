# link.sh COMPILER PROGRAM RUNTIME SUBMISSION [DEVICE]: links, and lists the symbols.
# With DEVICE, the kernels are that object's, and SUBMISSION is the host's pass over the same file.
set -e
compiler=$1 program=$2 runtime=$3 submission=$4 device=$5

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

# These constructors declare the device's variables. Their priority only sets them apart from the
# constructors of host variables; left on, it would put them before the runtime's.
declarations=.init_array.00101

if [ -z "$device" ]; then
    objcopy --redefine-syms=renames --rename-section $declarations=.init_array "$submission"
else
    objcopy --redefine-syms=renames --remove-section=$declarations "$submission"
    # The device's object gives the host's what that lacks. All else in it is a twin, and is renamed.
    echo judge_loose_lines > lacking
    nm --undefined-only --format=posix "$submission" | cut -d' ' -f1 >> lacking
    nm --defined-only --format=posix "$device" | cut -d' ' -f1 | sort -u | grep -vxFf lacking |
        sed 's/.*/& device.&/' >> renames
    objcopy --remove-section=.init_array --remove-section=.group --globalize-symbols=lacking "$device"
    objcopy --redefine-syms=renames --rename-section $declarations=.init_array "$device"
fi

# Constructors run in this order, and the submission's may already allocate or launch. Code that
# nothing calls, such as a main(), is dropped with whatever it lacks.
link() { "$compiler" "$@" -no-pie -Wl,--gc-sections "$runtime" $device "$submission" -o "$program"; }
# gold takes a third of the time. Where it is missing or fails, the usual linker has the last word.
link -fuse-ld=gold 2> gold.log || link
nm --defined-only --print-size "$program" > symbols
c++filt --no-params < symbols > names
