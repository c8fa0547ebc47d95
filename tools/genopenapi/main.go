// Genopenapi writes the admin API's OpenAPI document to the file that it is given.
package main

import (
	"log"
	"os"

	"github.com/waybill-go/waybill/admin"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: genopenapi FILE")
	}
	document, err := admin.OpenAPI()
	if err == nil {
		err = os.WriteFile(os.Args[1], document, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}
