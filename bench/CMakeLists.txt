find_package(benchmark REQUIRED)
endoeval_program(kernel-bench
  SOURCES kernel_bench.cc
  LIBRARIES authoring benchmark::benchmark Eigen3::Eigen file_bytes)
