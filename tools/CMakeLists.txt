endoeval_library(tools_common
  SOURCES reference_flags.cc
  PUBLIC datasets report)

endoeval_program(endoeval-score
  SOURCES reference_cache.cc score_main.cc score_outputs.cc
  LIBRARIES report_html tools_common)

endoeval_library(tools_rules
  SOURCES challenge_file.cc flag_parser.cc rule_flags.cc
  PUBLIC server_admin tools_common
  PRIVATE CLI11::CLI11)

endoeval_program(endoeval-server
  SOURCES authoring_commands.cc benchmark_commands.cc challenge_commands.cc export_command.cc
          leaderboard_commands.cc maintenance_commands.cc serve_commands.cc server_main.cc
          team_commands.cc worker_pool.cc
  LIBRARIES authoring server_rpc server_web tools_rules)
