package mcp

import "sluice/internal/protocol/jsonrpc"

// CheckParams refuses a request in which Sluice and a server might read the same member differently.
func CheckParams(params, meta jsonrpc.Object) *jsonrpc.Error {
	if name := params.Ambiguous("name", "uri", "arguments", "_meta", "ref", "cursor", "task", "requestState", "inputResponses"); name != "" {
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "the parameter %q is repeated, or spelt in another case", name)
	}
	if AmbiguousMeta(meta) != "" || params.Has("_meta") && meta.Raw == nil {
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "_meta must be an object in which no member that Sluice reads is repeated, or spelt in another case")
	}
	return nil
}

// CheckBatch refuses a batch from a client whose revision has none.
func CheckBatch(revision Revision) *jsonrpc.Error {
	if revision != WithBatches {
		return jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "batches are accepted only in a session of revision %s; send each message by itself", WithBatches)
	}
	return nil
}
