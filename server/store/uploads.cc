#include "server/store/uploads.h"

namespace endoeval::store {
namespace {

std::string MakeUploadQuery(const char* clauses) {
  return std::string(
             "SELECT id, team, benchmark, content, stamped, reserved, files, touched FROM uploads "
             "WHERE team = $1 ") +
         clauses;
}

Upload ToUpload(const Row& row) {
  return {row[0].text,
          row[1].number,
          row[2].number,
          row[3].text,
          ParseTimeField(row[4]),
          static_cast<uint64_t>(row[5].number),
          ParseMessage<v1::FileList>(row[6]).value_or(v1::FileList()),
          ParseTimeField(row[7])};
}

std::string MakeFileQuery(const char* clauses) {
  return std::string(
             "SELECT digest, size, received, pack, start, touched, checksum, is_damaged FROM blobs "
             "WHERE team = $1 ") +
         clauses;
}

StoredFile ToStoredFile(const Row& row) {
  return {row[0].text,
          static_cast<uint64_t>(row[1].number),
          static_cast<uint64_t>(row[2].number),
          row[3].text,
          static_cast<uint64_t>(row[4].number),
          ParseTimeField(row[5]),
          static_cast<uint64_t>(row[6].number),
          row[7].number != 0};
}

}  // namespace

void SaveUpload(Sql& sql, const Upload& upload, int max_upload_count, absl::Time now) {
  sql.RunQuery("DELETE FROM uploads WHERE id = $1", upload.id);
  sql.RunQuery(
      "DELETE FROM uploads WHERE team = $1 AND id NOT IN (SELECT id FROM uploads WHERE team = $1 "
      "ORDER BY touched DESC LIMIT $2)",
      upload.team_id, max_upload_count - 1);
  sql.RunQuery(
      "INSERT INTO uploads (id, team, benchmark, content, stamped, touched, reserved, files) "
      "VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
      upload.id, upload.team_id, upload.benchmark_id, Blob{upload.content_digest},
      ToMicroseconds(upload.received_time), ToMicroseconds(now), upload.reserved_bytes,
      SerializeMessage(upload.files));
}

std::optional<Upload> FindUpload(Sql& sql, int64_t team_id, const std::string& id) {
  return ConvertFirstRow(sql.RunQuery(MakeUploadQuery("AND id = $2"), team_id, id), ToUpload);
}

std::optional<Upload> FindUploadByContent(Sql& sql, int64_t team_id,
                                          const std::string& content_digest) {
  return ConvertFirstRow(
      sql.RunQuery(MakeUploadQuery("AND content = $2"), team_id, Blob{content_digest}), ToUpload);
}

std::vector<Upload> ListUploadsByTeam(Sql& sql, int64_t team_id) {
  return ConvertRows(sql.RunQuery(MakeUploadQuery(""), team_id), ToUpload);
}

std::vector<UploadProgress> ListUploadsSince(Sql& sql, absl::Time time) {
  return ConvertRows<UploadProgress>(
      sql.RunQuery("SELECT id, team, reserved, touched, worker FROM uploads WHERE touched > $1 "
                   "ORDER BY stamped",
                   ToMicroseconds(time)),
      [](const Row& row) {
        return UploadProgress{row[0].text, row[1].number, static_cast<uint64_t>(row[2].number),
                              ParseTimeField(row[3]), row[4].text};
      });
}

bool ClaimUpload(Sql& sql, const std::string& id, const std::string& worker) {
  return !sql.RunQuery("UPDATE uploads SET worker = $2 WHERE id = $1 AND worker = '' RETURNING id",
                       id, worker)
              .empty();
}

std::string FindUploadWorker(Sql& sql, int64_t team_id, const std::string& content_digest,
                             absl::Time time) {
  const std::vector<Row> rows =
      sql.RunQuery("SELECT worker FROM uploads WHERE team = $1 AND content = $2 AND touched > $3",
                   team_id, Blob{content_digest}, ToMicroseconds(time));
  return rows.empty() ? "" : rows[0][0].text;
}

bool ReduceReservation(Sql& sql, const std::string& id, uint64_t byte_count, absl::Time now) {
  const std::vector<Row> updated_rows = sql.RunQuery(
      "UPDATE uploads SET reserved = CASE WHEN reserved > $2 THEN reserved - $2 ELSE 0 END, "
      "touched = $3 WHERE id = $1 AND touched > $4 RETURNING id",
      id, byte_count, ToMicroseconds(now), ToMicroseconds(now - kReservationTimeout));
  return !updated_rows.empty();
}

uint64_t SumReservedBytes(Sql& sql, int64_t team_id, const std::string& excluded_id,
                          absl::Time now) {
  return sql.QueryInteger(
      "SELECT CAST(sum(reserved) AS BIGINT) FROM uploads WHERE team = $1 AND id <> $2 AND touched "
      "> $3",
      team_id, excluded_id, ToMicroseconds(now - kReservationTimeout));
}

void DeleteUploadsOfTeam(Sql& sql, int64_t team_id) {
  sql.RunQuery("DELETE FROM uploads WHERE team = $1", team_id);
}

void DeleteUploadsBefore(Sql& sql, absl::Time time) {
  sql.RunQuery("DELETE FROM uploads WHERE touched < $1", ToMicroseconds(time));
}

std::optional<StoredFile> FindFile(Sql& sql, int64_t team_id, const v1::FileList::File& file) {
  std::optional<StoredFile> stored =
      ConvertFirstRow(sql.RunQuery(MakeFileQuery("AND digest = $2 AND size = $3"), team_id,
                                   Blob{file.sha256()}, file.size()),
                      ToStoredFile);
  if (stored && stored->is_damaged) stored->received_bytes = 0;
  return stored;
}

std::vector<StoredFile> ListFilesByTeam(Sql& sql, int64_t team_id) {
  return ConvertRows(sql.RunQuery(MakeFileQuery("ORDER BY pack, start"), team_id), ToStoredFile);
}

void SaveFile(Sql& sql, int64_t team_id, const StoredFile& file) {
  DeleteFile(sql, team_id, file);
  sql.RunQuery(
      "INSERT INTO blobs (team, digest, size, received, pack, start, touched, checksum) VALUES "
      "($1, $2, $3, $4, $5, $6, $7, $8)",
      team_id, Blob{file.digest}, file.size, file.received_bytes, file.pack, file.pack_offset,
      ToMicroseconds(file.update_time), file.checksum);
}

void DeleteFile(Sql& sql, int64_t team_id, const StoredFile& file) {
  sql.RunQuery("DELETE FROM blobs WHERE team = $1 AND digest = $2 AND size = $3", team_id,
               Blob{file.digest}, file.size);
}

void SetFileDamaged(Sql& sql, int64_t team_id, const StoredFile& file, bool is_damaged) {
  sql.RunQuery(
      "UPDATE blobs SET is_damaged = $6 WHERE team = $1 AND digest = $2 AND size = $3 AND pack = "
      "$4 AND start = $5",
      team_id, Blob{file.digest}, file.size, file.pack, file.pack_offset, is_damaged);
}

void DeletePartialFiles(Sql& sql) { sql.RunQuery("DELETE FROM blobs WHERE received < size"); }

uint64_t SumStoredBytes(Sql& sql, int64_t team_id) {
  return sql.QueryInteger("SELECT CAST(sum(received) AS BIGINT) FROM blobs WHERE team = $1",
                          team_id);
}

std::optional<uint64_t> FindPackEnd(Sql& sql, const std::string& pack) {
  const Row row =
      sql.RunQuery("SELECT count(*), max(start + received) FROM blobs WHERE pack = $1", pack)[0];
  return row[0].number == 0 ? std::nullopt : std::optional<uint64_t>(row[1].number);
}

}  // namespace endoeval::store
