// Streams a short search from each of the four endpoints of the server on this machine,
// at EVOWALK_PORT and with EVOWALK_TOKEN if they are set. The Makefile generates the stubs.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
)

type response interface{ GetEvent() *SearchEvent }

func follow[R response](method string, receive func() (R, error)) {
	for {
		response, err := receive()
		if err == io.EOF {
			return
		}
		check(err)
		if generation := response.GetEvent().GetGeneration(); generation != nil {
			fmt.Println(method, generation.Index, generation.BestFitness)
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	port := os.Getenv("EVOWALK_PORT")
	// Kubernetes may set it to tcp://HOST:PORT, which is not meant for us.
	if _, err := strconv.Atoi(port); err != nil {
		port = "50051"
	}
	connection, err := grpc.Dial("127.0.0.1:"+port, grpc.WithInsecure())
	check(err)
	defer connection.Close()
	client := NewOptimizerServiceClient(connection)

	ctx := context.Background()
	if token := os.Getenv("EVOWALK_TOKEN"); token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}
	seed, last := proto.Int64(0), proto.Int64(5)

	genetic, err := client.RunGenetic(ctx, &RunGeneticRequest{
		Seed: seed, MaxGenerations: last, Algorithm: &GaSpec{PopulationSize: proto.Int32(50)},
	})
	check(err)
	follow("RunGenetic", genetic.Recv)

	diffusive, err := client.RunDiffusive(ctx, &RunDiffusiveRequest{Seed: seed, MaxGenerations: last})
	check(err)
	follow("RunDiffusive", diffusive.Recv)

	random, err := client.RunRandomSampling(ctx, &RunRandomSamplingRequest{Seed: seed, MaxGenerations: last})
	check(err)
	follow("RunRandomSampling", random.Recv)

	continual, err := client.RunContinualEvolution(ctx, &RunContinualEvolutionRequest{
		Seed: seed, MaxGenerations: last, Task: &Task{Kind: &Task_Oscillator{Oscillator: &OscillatorSpec{}}},
	})
	check(err)
	follow("RunContinualEvolution", continual.Recv)
}
