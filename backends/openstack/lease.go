package openstack

import "github.com/invctl/invctl/spec"

// lease is kept in key pairs, the one kind that every user may make and whose names Nova keeps unique.
// The key is the SHA-256 of "invctl", so nobody has its private half.
var lease = spec.Lease{Kind: "KeyPair", Values: spec.Values{"publicKey": "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOTaNSqOeqXezZqGw9dUn3muUhySXXde3wBA0l8Opu+H"}}
