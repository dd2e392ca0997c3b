endoeval_library(kernels_cpu
  SOURCES lpips_network.cc lpips_pipeline.cc tensor_view.cc cpu/backend.cc cpu/conversion.cc
          cpu/depth.cc cpu/halve.cc cpu/lpips.cc cpu/simd_target.cc cpu/views.cc
  PUBLIC base
  PRIVATE simd ${CMAKE_DL_LIBS})
# Highway includes each of these once for each instruction set.
set_source_files_properties(cpu/conversion.cc cpu/depth.cc cpu/halve.cc cpu/views.cc
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(endoeval-dnn MODULE cpu/dnn_module.cc)
target_link_libraries(endoeval-dnn PRIVATE dnnl :libgomp.so.1)
set_target_properties(endoeval-dnn PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

# The tests compile both lists again, for the simulator.
set(dispatch_sources backend_factory.cc conversion.cc depth.cc lpips.cc views.cc)
set(cuda_sources backend.cu batch.cu conversion.cu depth.cu lpips.cu median.cu memory.cu resize.cu
    views.cu)
list(TRANSFORM dispatch_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(TRANSFORM cuda_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/cuda/)
set(ENDOEVAL_SIMULATED_SOURCES ${dispatch_sources} ${cuda_sources} PARENT_SCOPE)

if(ENDOEVAL_HAS_CUDA)
  endoeval_library(kernels SOURCES ${dispatch_sources} ${cuda_sources} PUBLIC kernels_cpu)
  target_compile_definitions(kernels PRIVATE ENDOEVAL_HAS_CUDA)
else()
  endoeval_library(kernels SOURCES ${dispatch_sources} cuda/unavailable.cc PUBLIC kernels_cpu)
endif()
