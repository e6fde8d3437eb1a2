package ledger

import "muster/ownership"

// Speaks is the range of protocols that this binary can work at. A release that adds to a record or
// to a call between hosts raises Newest, and uses the addition only once the fleet has reached it.
// An older host would otherwise drop the fields that it does not know from each record that it writes.
var Speaks = ownership.Protocols{Oldest: 1, Newest: 1}
