// The interface over SQLite and PostgreSQL, so that each statement is written once.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace endoeval {

struct Blob {
  std::string bytes;
};

using Parameter = std::variant<int64_t, std::string, Blob>;

// NULL is read as 0 or an empty string.
struct Field {
  enum Kind { kNumber, kText, kBlob };
  int64_t number = 0;
  std::string text;
  Kind kind = kText;
};
using Row = std::vector<Field>;

// Database::Read() and Write() convert this exception to a status, so a transaction needs no error
// handling, and cannot ignore a failed statement.
class SqlError : public std::runtime_error {
 public:
  explicit SqlError(const std::string& message, bool is_connection_error = false)
      : runtime_error(message), is_connection_error_(is_connection_error) {}
  // True if the database server was unreachable, which may be transient.
  bool is_connection_error() const { return is_connection_error_; }

 private:
  bool is_connection_error_;
};

// One connection. Not thread-safe.
class Sql {
 public:
  virtual ~Sql() = default;

  // `values` are bound to the parameters $1, $2 and so on, and never formatted into `statement`.
  template <class... Values>
  std::vector<Row> RunQuery(const std::string& statement, Values&&... values) {
    return ExecuteStatement(statement, {ToParameter(std::forward<Values>(values))...});
  }

  // Returns the first field of the first row, or 0 if there is no row.
  template <class... Values>
  int64_t QueryInteger(const std::string& statement, Values&&... values) {
    const std::vector<Row> rows = RunQuery(statement, std::forward<Values>(values)...);
    return rows.empty() ? 0 : rows[0][0].number;
  }

  // A write transaction excludes all other writers from its start. A read transaction sees a
  // snapshot, and never blocks.
  virtual void BeginTransaction(bool is_write) = 0;

  // Executes DDL statements, replacing {ID} and {BLOB} by the engine's column types.
  virtual void ExecuteSchema(const std::string& statements) = 0;
  virtual bool HasTable(const std::string& name) = 0;

  // Returns the problems that the engine detects in its own files.
  virtual std::vector<std::string> CheckIntegrity() = 0;
  // Makes generated ids continue from the maximum id in `table`, after inserts with explicit ids.
  virtual void ResetIdSequence(const std::string& table) = 0;
  // Notifies other machines, on commit, that a submission has changed.
  virtual void NotifyListeners() = 0;

  virtual std::vector<Row> ExecuteStatement(const std::string& statement,
                                            const std::vector<Parameter>& parameters) = 0;

 private:
  template <class Value>
  static Parameter ToParameter(Value&& value) {
    if constexpr (std::is_integral_v<std::decay_t<Value>> || std::is_enum_v<std::decay_t<Value>>) {
      return static_cast<int64_t>(value);
    } else {
      return std::forward<Value>(value);
    }
  }
};

}  // namespace endoeval
