foreach(directory store common queue submission leaderboard admin rpc web)
  add_subdirectory(${directory})
endforeach()
