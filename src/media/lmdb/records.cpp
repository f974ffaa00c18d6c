#include "media/lmdb/records.h"

#include <fmt/format.h>
#include <lmdb.h>

#include <utility>

#include "diag/linked_library.h"
#include "media/faults.h"
#include "media/input_file.h"

namespace candor::media {
namespace {

const LinkedLibrary kLinkedLmdb("LMDB",
                                fmt::format("{}.{}.{}", MDB_VERSION_MAJOR, MDB_VERSION_MINOR, MDB_VERSION_PATCH),
                                []() -> std::string { return mdb_version(nullptr, nullptr, nullptr); });

struct Snapshot {
  Snapshot() = default;
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  ~Snapshot() {
    if (cursor != nullptr) mdb_cursor_close(cursor);
    if (transaction != nullptr) mdb_txn_abort(transaction);
    if (environment != nullptr) mdb_env_close(environment);
  }

  MDB_env* environment = nullptr;
  MDB_txn* transaction = nullptr;
  MDB_cursor* cursor = nullptr;
};

std::string_view view_of(const MDB_val& value) { return {static_cast<const char*>(value.mv_data), value.mv_size}; }

}  // namespace

Records read_lmdb(const Path& path) {
  std::error_code ignored;
  const InputFile file(std::filesystem::is_directory(path, ignored) ? path / "data.mdb" : path);
  const Place place{file.path()};
  const auto require = [&](int status) {
    if (status == MDB_INVALID) throw wrong_content(place, "an LMDB", file.head());
    if (status != 0)
      throw fault_at(Code::SampleUnreadable, place, "cannot be read",
                     fmt::format("LMDB says: {}", mdb_strerror(status)));
  };
  const auto snapshot = std::make_shared<Snapshot>();
  require(mdb_env_create(&snapshot->environment));
  require(mdb_env_set_mapsize(snapshot->environment, file.size()));  // writers often ask for a terabyte
  require(
      mdb_env_open(snapshot->environment, file.path().c_str(), MDB_RDONLY | MDB_NOLOCK | MDB_NOTLS | MDB_NOSUBDIR, 0));

  // Touching a page beyond the file's end would kill the process.
  MDB_envinfo information{};
  MDB_stat statistics{};
  require(mdb_env_info(snapshot->environment, &information));
  require(mdb_env_stat(snapshot->environment, &statistics));
  const auto promised = static_cast<int64_t>((information.me_last_pgno + 1) * statistics.ms_psize);
  if (promised > file.size())
    throw cut_short(place, fmt::format("it has {} bytes, and its own header promises {}", file.size(), promised));

  MDB_dbi table = 0;
  require(mdb_txn_begin(snapshot->environment, nullptr, MDB_RDONLY, &snapshot->transaction));
  require(mdb_dbi_open(snapshot->transaction, nullptr, 0, &table));
  require(mdb_cursor_open(snapshot->transaction, table, &snapshot->cursor));
  Records records{.owner = snapshot};
  MDB_val key{};
  MDB_val value{};
  for (int status = 0; (status = mdb_cursor_get(snapshot->cursor, &key, &value, MDB_NEXT)) != MDB_NOTFOUND;) {
    const bool is_plausible = records.all.size() < statistics.ms_entries && std::cmp_less(value.mv_size, file.size());
    require(status == 0 && !is_plausible ? MDB_CORRUPTED : status);
    records.all.push_back({view_of(key), view_of(value)});
  }
  return records;
}

}  // namespace candor::media
