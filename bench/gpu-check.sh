#!/usr/bin/env bash
# Checks the CUDA back end on this machine's GPU, and prints one row for each check and benchmark.
# usage: gpu-check.sh BINARY_DIRECTORY LOG_DIRECTORY
set -euo pipefail
binary_directory=$1
log_directory=$2
mkdir -p "$log_directory"
export ENDOEVAL_REQUIRE_GPU=1
exit_code=0

# run_check NAME COMMAND...
run_check() {
  local log_path=$log_directory/$1.log result=passed
  "${@:2}" >"$log_path" 2>&1 || { result="FAILED, see $log_path" && exit_code=1; }
  printf '%-12s %s\n' "$1" "$result"
}

test_command=("$binary_directory/kernel-tests" '--gtest_filter=*/cuda')
run_check tests "${test_command[@]}"
((exit_code == 0)) || exit "$exit_code"
for tool in memcheck racecheck initcheck synccheck; do
  run_check "$tool" compute-sanitizer --tool "$tool" --error-exitcode 1 "${test_command[@]}"
done
run_check benchmarks "$binary_directory/kernel-bench" --benchmark_filter=^cuda/ --benchmark_color=false
grep ^cuda/ "$log_directory/benchmarks.log"
exit "$exit_code"
