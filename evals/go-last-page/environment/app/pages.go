package app

// Pages returns how many pages it takes to show the items.
func Pages(items, perPage int) int {
	return items / perPage
}
