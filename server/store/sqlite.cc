#include "server/store/sqlite.h"

#include <sqlite3.h>

#include <map>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace endoeval {
namespace {

class SqliteConnection final : public Sql {
 public:
  explicit SqliteConnection(const std::filesystem::path& file) {
    sqlite3* connection = nullptr;
    const int result =
        sqlite3_open_v2(file.c_str(), &connection,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
    connection_.reset(connection);
    CheckResult(result);
    // sqlite3_busy_timeout() backs off to 100 ms, during which a worker would be idle.
    sqlite3_busy_handler(
        connection,
        [](void* /*unused*/, int retry_count) {
          std::this_thread::sleep_for(std::chrono::microseconds(retry_count < 100 ? 200 : 2000));
          return static_cast<int>(retry_count < 15'000);
        },
        nullptr);
    // If two processes open a new file concurrently, the switch to WAL can fail in either.
    for (int retry_count = 0; sqlite3_exec(connection, "PRAGMA journal_mode = WAL", nullptr,
                                           nullptr, nullptr) == SQLITE_BUSY &&
                              retry_count < 100;
         ++retry_count) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    CheckResult(sqlite3_exec(connection, "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON",
                             nullptr, nullptr, nullptr));
  }

  void BeginTransaction(bool is_write) override {
    RunQuery(is_write ? "BEGIN IMMEDIATE" : "BEGIN");
  }

  void ExecuteSchema(const std::string& statements) override {
    const std::string text = absl::StrReplaceAll(
        statements, {{"{ID}", "INTEGER PRIMARY KEY AUTOINCREMENT"}, {"{BLOB}", "BLOB"}});
    CheckResult(sqlite3_exec(connection_.get(), text.c_str(), nullptr, nullptr, nullptr));
  }

  bool HasTable(const std::string& name) override {
    return QueryInteger("SELECT count(*) FROM sqlite_master WHERE name = $1", name) > 0;
  }

  std::vector<std::string> CheckIntegrity() override {
    std::vector<std::string> problems;
    for (const Row& row : RunQuery("PRAGMA integrity_check")) {
      if (row[0].text != "ok") problems.push_back(row[0].text);
    }
    return problems;
  }

  void ResetIdSequence(const std::string& /*table*/) override {}  // AUTOINCREMENT does this.
  void NotifyListeners() override {}                              // SQLite runs on one machine.

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

  void CheckResult(int result) const {
    if (result != SQLITE_OK && result != SQLITE_ROW && result != SQLITE_DONE)
      throw SqlError(sqlite3_errmsg(connection_.get()));
  }

  sqlite3_stmt* PrepareStatement(const std::string& text) {
    if (const auto cached = statements_.find(text); cached != statements_.end())
      return cached->second.get();
    sqlite3_stmt* statement = nullptr;
    CheckResult(sqlite3_prepare_v2(connection_.get(), text.c_str(), -1, &statement, nullptr));
    statements_.emplace(text, Statement(statement, sqlite3_finalize));
    return statement;
  }

  void BindParameter(sqlite3_stmt* statement, int index, const Parameter& parameter) const {
    if (const auto* number = std::get_if<int64_t>(&parameter)) {
      CheckResult(sqlite3_bind_int64(statement, index, *number));
    } else if (const auto* text = std::get_if<std::string>(&parameter)) {
      CheckResult(sqlite3_bind_text64(statement, index, text->data(), text->size(), SQLITE_STATIC,
                                      SQLITE_UTF8));
    } else {
      const std::string& bytes = std::get<Blob>(parameter).bytes;
      CheckResult(sqlite3_bind_blob64(statement, index, bytes.data(), bytes.size(), SQLITE_STATIC));
    }
  }

  std::vector<Row> ExecuteStatement(const std::string& text,
                                    const std::vector<Parameter>& parameters) override {
    sqlite3_stmt* statement = PrepareStatement(text);
    const absl::Cleanup reset = [statement] { sqlite3_reset(statement); };
    for (size_t i = 0; i < parameters.size(); ++i) {
      BindParameter(statement,
                    sqlite3_bind_parameter_index(statement, absl::StrCat("$", i + 1).c_str()),
                    parameters[i]);
    }
    std::vector<Row> rows;
    int result = SQLITE_OK;
    while ((result = sqlite3_step(statement)) == SQLITE_ROW) {
      Row& row = rows.emplace_back(sqlite3_column_count(statement));
      for (int i = 0; i < std::ssize(row); ++i) {
        if (sqlite3_column_type(statement, i) == SQLITE_BLOB) row[i].kind = Field::kBlob;
        if (sqlite3_column_type(statement, i) == SQLITE_INTEGER) {
          row[i].kind = Field::kNumber;
          row[i].number = sqlite3_column_int64(statement, i);
        } else if (const void* bytes = sqlite3_column_blob(statement, i)) {
          row[i].text.assign(static_cast<const char*>(bytes), sqlite3_column_bytes(statement, i));
        }
      }
    }
    CheckResult(result);
    return rows;
  }

  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> connection_{nullptr, sqlite3_close};
  std::map<std::string, Statement> statements_;
};

}  // namespace

std::unique_ptr<Sql> ConnectToSqlite(const std::filesystem::path& file) {
  return std::make_unique<SqliteConnection>(file);
}

}  // namespace endoeval
