package bucket

// The objects at the top of a lake's bucket, which say what it is. Package lake has their contents.
const (
	MarkerKey  = "varve.json"
	AddressKey = "varve.address"
)

// IsLabel reports whether a key is one of those. They are no strangers to a check, and no data to an import.
func IsLabel(key string) bool { return key == MarkerKey || key == AddressKey }
