# Two targets, so that the client links no scoring code.
endoeval_library(report
  SOURCES challenge_tables.cc charts.cc comparison.cc comparison_format.cc flags.cc gate.cc json.cc
          leaderboard_tables.cc listings.cc method_figures.cc method_table.cc
          method_table_layout.cc methods.cc progress.cc runs.cc score_tables.cc table_flags.cc
          text_table.cc
  PUBLIC messages)
endoeval_library(report_html
  SOURCES depth_profile.cc diagnosis.cc frame_picture.cc html.cc offline_report.cc result_html.cc
  PUBLIC datasets report report_assets
  PRIVATE opencv_static)

# A target of its own, because ccache does not track the files that #embed reads.
endoeval_library(report_assets SOURCES assets.cc)
set_target_properties(report_assets PROPERTIES CXX_COMPILER_LAUNCHER "")
