package search

import (
	"slices"

	"varve.example/varve/internal/repo"
)

// takeNames adds the paths and the objects' metadata of some commits. It stops at the end of a
// segment, so that the postings of a large commit are made once.
func (e *edition) takeNames(s *step) error {
	room := segmentDocs - s.docs.docs%segmentDocs
	for room > 0 && s.done < s.last && s.size < stepBytes {
		c, changes, err := e.advance(s, int64(min(room, 1024)), func(repo.Change) int64 { return 1 })
		if err != nil {
			return err
		}
		for _, change := range changes {
			s.addNames(&c, change)
		}
		room -= max(len(changes), 1)
	}
	return nil
}

func (s *step) addNames(c *commit, change change) {
	was, is := change.Left != nil, change.Right != nil
	if was != is {
		s.putEvent(s.area, filePath, change.Path, c.number, event{isThere: is, isMerged: change.isMerged})
	}
	before, after := metadataOf(change.Left), metadataOf(change.Right)
	isSame := slices.Equal(before, after)
	if !isSame {
		s.putEvent(s.area, fileMetadata, change.Path, c.number, event{isThere: len(after) > 0, isMerged: change.isMerged, fields: after})
	}
	if !change.isMerged {
		s.docs.add(c, doc{kind: filePath, isRepeat: was, path: change.Path})
		s.docs.add(c, doc{kind: fileMetadata, isRepeat: isSame, path: change.Path, fields: after})
	}
}

// metadataOf returns what users have said of an object, which may be nil.
func metadataOf(e *repo.Entry) []string {
	if e == nil {
		return nil
	}
	return pairs(e.Metadata, e.Tags)
}
