endoeval_library(io_simd SOURCES png_filters.cc PUBLIC kernels_cpu PRIVATE simd)
endoeval_library(io
  SOURCES camera_files.cc codecs.cc colmap.cc column_header.cc frame_file.cc image_writer.cc
          inflate.cc lpips_weights.cc matches.cc npy.cc npy_header.cc npz_keys.cc numeric_array.cc pfm.cc png.cc
          pose_columns.cc table.cc text_cells.cc trajectory.cc video.cc zip_reader.cc
  PUBLIC io_simd metrics
  PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json PkgConfig::ISAL re2_static ${CMAKE_DL_LIBS})

add_library(endoeval-codecs MODULE module/bmp.cc module/codecs.cc module/exr.cc module/jpeg.cc
            module/png.cc module/tiff.cc)
target_link_libraries(endoeval-codecs PRIVATE PkgConfig::CODECS PkgConfig::ISAL)
set_source_files_properties(module/bmp.cc module/exr.cc PROPERTIES COMPILE_OPTIONS -O3)
set_target_properties(endoeval-codecs PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
