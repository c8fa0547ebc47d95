package admin

import "github.com/go-chi/chi/v5"

// Router returns the routes that [New] serves.
func Router(config Config) (chi.Routes, error) {
	s, err := newServer(config)
	if err != nil {
		return nil, err
	}
	return s.router, nil
}
