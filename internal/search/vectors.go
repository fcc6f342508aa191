package search

import (
	_ "embed"
	"math"
	"sort"
	"strings"
)

// vectorTable gives common English words a direction, close for those that are
// used alike. scripts/word-vectors writes it, and vectors.NOTICE credits its sources.
//
// Its records are sorted: a stem, cut or padded with spaces to keyBytes, then
// two bits for each dimension. It is read in place, so it costs nothing to load.
//
//go:embed vectors.bin
var vectorTable string

const (
	dimensions  = 300
	keyBytes    = 10
	recordBytes = keyBytes + dimensions/4
)

type vector [dimensions]float32

// meaning returns a stem's vector, of length 1, or nil if it has none.
func meaning(stemmed string) *vector {
	key := (stemmed + strings.Repeat(" ", keyBytes))[:keyBytes]
	i, found := sort.Find(len(vectorTable)/recordBytes, func(i int) int {
		return strings.Compare(key, vectorTable[i*recordBytes:][:keyBytes])
	})
	if !found {
		return nil
	}
	packed, v := vectorTable[i*recordBytes+keyBytes:], new(vector)
	for d := range v {
		v[d] = float32(packed[d/4]>>(d%4*2)&3) - 1.5
	}
	v.normalize()
	return v
}

func (v *vector) add(other *vector, weight float64) {
	for d := range v {
		v[d] += float32(weight) * other[d]
	}
}

func (v *vector) dot(other *vector) float64 {
	var sum float32
	for d := range v {
		sum += v[d] * other[d]
	}
	return float64(sum)
}

func (v *vector) normalize() {
	if length := float32(math.Sqrt(v.dot(v))); length > 0 {
		for d := range v {
			v[d] /= length
		}
	}
}
