package policy

import "bytes"

// Whole is a reply's body that is all in memory. The gate can set a large one
// aside while a slow reader takes it.
type Whole struct{ *bytes.Buffer }

// WholeBody returns data as a reply's body. It never changes data.
func WholeBody(data []byte) Whole { return Whole{bytes.NewBuffer(data)} }

// Close implements io.Closer.
func (Whole) Close() error { return nil }
