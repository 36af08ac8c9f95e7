#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "pool/graph/fit_index.hpp"
#include "pool/graph/hold.hpp"

namespace warmpool {

// The free temporaries of one family of graphs.
//
// A piece is memory with one set of holds, and a run is a maximal row of adjacent pieces of one
// zone. Which pieces a request may use depends on its place in the graph, so no index can say:
// the search tries the runs in the order of best fit, and gives up after a fixed number of pieces.
// It then turns to the pieces that its own branch has freed, which it can nearly always use.
class Temporaries {
 public:
  using Usable = std::function<bool(const Holds&)>;

  // `branch` is the freeing stream's number in its capture.
  void put(Extent block, std::size_t branch, Holds holds);
  void merge(Temporaries&& others);

  // A place for the request that has only usable pieces, or none.
  Extent find(const Request& request, Fit fit, std::size_t branch, const Usable& usable);

  // Removes a block that `find` gave, and returns the holds of its pieces.
  std::vector<Holds> take(Extent block);

  // Removes the pieces that no graph holds any more.
  void release(const std::function<void(Extent, Zone)>& receive);

  [[nodiscard]] bool empty() const noexcept { return pieces_.empty(); }
  void list(std::vector<Extent>& extents) const;

 private:
  struct Piece {
    Bytes size = 0;
    Zone zone = kLargeZone;
    std::size_t branch = 0;
    Holds holds;

    // The number of this piece's list in `pieces_by_branch_`.
    [[nodiscard]] std::size_t list() const;
  };
  using Pieces = std::map<Address, Piece>;

  struct Run {
    Bytes size = 0;
    Zone zone = kLargeZone;
  };
  using Runs = std::map<Address, Run>;

  void set_fit(Fit fit);
  [[nodiscard]] Extent place_in(Extent extent, const Request& request) const;
  Extent find_in_run(Extent run, const Request& request, const Usable& usable, int& patience) const;
  Extent find_in_branch(std::size_t branch, const Request& request, const Usable& usable);

  void add_piece(Address begin, Piece piece);
  Pieces::iterator remove_piece(Pieces::iterator piece);
  void split_at(Address address);

  void join_runs(Extent extent, Zone zone);
  void cut_from_run(Extent extent);
  void add_run(Extent extent, Zone zone);
  void remove_run(Runs::iterator run);

  Fit fit_ = Fit::split;  // With `whole`, each piece is a run of its own.
  Pieces pieces_;
  Runs runs_;
  FitIndex runs_by_zone_{fit_};
  std::optional<FitIndex> pieces_by_branch_;  // Made when a search of the runs first gives up.
};

}  // namespace warmpool
