endoeval_library(server_web
  SOURCES account_pages.cc account_routes.cc challenge_pages.cc http_server.cc layout.cc
          leaderboard_html.cc markdown.cc pages.cc recent_pages.cc request_guards.cc router.cc
          stability_report.cc static_site.cc
  PUBLIC report_html server_leaderboard server_submission
  PRIVATE PkgConfig::MHD cmark_static re2_static)
