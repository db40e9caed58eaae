// Command modal-standin serves the calls of Modal's gRPC API that talaria-modal makes, following
// the definitions in the SDK. It is for tests: a sandbox is only a folder below its argument.
// It prints its address, and serves until its input ends.
package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

type service struct {
	pb.UnimplementedModalClientServer
	dir, address, jwt string
}

func main() {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		log.Fatal(err)
	}
	claims := fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(time.Hour).Unix())
	s := &service{dir: os.Args[1], address: listener.Addr().String(), jwt: "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".x"}
	server := grpc.NewServer(grpc.UnaryInterceptor(
		func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			if err := s.authenticate(ctx, info.FullMethod); err != nil {
				return nil, err
			}
			return handle(ctx, request)
		}))
	pb.RegisterModalClientServer(server, s)
	pb.RegisterTaskCommandRouterServer(server, &router{control: s})
	go func() { log.Fatal(server.Serve(listener)) }()
	fmt.Println("http://" + s.address)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func (s *service) authenticate(ctx context.Context, method string) error {
	header, want := "x-modal-token-secret", "secret"
	if strings.Contains(method, "TaskCommandRouter") {
		header, want = "authorization", "Bearer "+s.jwt
	}
	if !slices.Contains(metadata.ValueFromIncomingContext(ctx, header), want) {
		return status.Error(codes.Unauthenticated, "the token is not valid")
	}
	return nil
}

// folder returns that of an image or a running sandbox.
func (s *service) folder(id string) (string, error) {
	dir := filepath.Join(s.dir, id)
	if _, err := os.Stat(dir); err != nil || id == "" {
		return "", status.Errorf(codes.NotFound, "%q not found", id)
	}
	return dir, nil
}

// create makes an image or a sandbox, as a copy of another if one is named.
func (s *service) create(prefix, from string) (id string, err error) {
	dir, err := os.MkdirTemp(s.dir, prefix)
	if err == nil && from != "" {
		if from, err = s.folder(from); err == nil {
			err = os.CopyFS(dir, os.DirFS(from))
		}
	}
	return filepath.Base(dir), err
}

func (s *service) AuthTokenGet(context.Context, *pb.AuthTokenGetRequest) (*pb.AuthTokenGetResponse, error) {
	return pb.AuthTokenGetResponse_builder{Token: s.jwt}.Build(), nil
}

func (*service) EnvironmentGetOrCreate(context.Context, *pb.EnvironmentGetOrCreateRequest) (*pb.EnvironmentGetOrCreateResponse, error) {
	settings := pb.EnvironmentSettings_builder{ImageBuilderVersion: "2025.06"}.Build()
	return pb.EnvironmentGetOrCreateResponse_builder{
		EnvironmentId: "en-1", Metadata: pb.EnvironmentMetadata_builder{Name: "main", Settings: settings}.Build(),
	}.Build(), nil
}

func (*service) AppGetOrCreate(_ context.Context, r *pb.AppGetOrCreateRequest) (*pb.AppGetOrCreateResponse, error) {
	if r.GetObjectCreationType() != pb.ObjectCreationType_OBJECT_CREATION_TYPE_CREATE_IF_MISSING {
		return nil, status.Error(codes.NotFound, "no such app")
	}
	return pb.AppGetOrCreateResponse_builder{AppId: "ap-1"}.Build(), nil
}

func (s *service) ImageGetOrCreate(_ context.Context, r *pb.ImageGetOrCreateRequest) (*pb.ImageGetOrCreateResponse, error) {
	result := pb.GenericResult_builder{Status: pb.GenericResult_GENERIC_STATUS_SUCCESS}
	if !strings.HasPrefix(strings.Join(r.GetImage().GetDockerfileCommands(), "\n"), "FROM nikolaik/") {
		result = pb.GenericResult_builder{Status: pb.GenericResult_GENERIC_STATUS_FAILURE, Exception: "no such image"}
	}
	id, err := s.create("im-", "")
	return pb.ImageGetOrCreateResponse_builder{ImageId: id, Result: result.Build()}.Build(), err
}

//nolint:revive // the name is generated
func (s *service) ImageFromId(_ context.Context, r *pb.ImageFromIdRequest) (*pb.ImageFromIdResponse, error) {
	_, err := s.folder(r.GetImageId())
	return pb.ImageFromIdResponse_builder{ImageId: r.GetImageId()}.Build(), err
}

func (s *service) SandboxCreateV2(_ context.Context, r *pb.SandboxCreateV2Request) (*pb.SandboxCreateV2Response, error) {
	definition := r.GetDefinition()
	if r.GetAppId() != "ap-1" || definition.GetImageId() == "" || definition.GetTimeoutSecs() > 24*60*60 {
		return nil, status.Error(codes.InvalidArgument, "a sandbox needs an app, an image and a timeout of at most a day")
	}
	id, err := s.create("sb-", definition.GetImageId())
	if err != nil {
		return nil, err
	}
	asked := fmt.Sprint(definition.GetResources().GetMilliCpuMax(), definition.GetResources().GetMemoryMbMax(), definition.GetNetworkAccess().GetNetworkAccessType())
	return pb.SandboxCreateV2Response_builder{SandboxId: id, TaskId: id}.Build(), os.WriteFile(filepath.Join(s.dir, id, "asked"), []byte(asked), 0o600)
}

//nolint:revive // the name is generated
func (s *service) SandboxGetTaskIdV2(_ context.Context, r *pb.SandboxGetTaskIdRequest) (*pb.SandboxGetTaskIdResponse, error) {
	_, err := s.folder(r.GetSandboxId())
	return pb.SandboxGetTaskIdResponse_builder{TaskId: new(r.GetSandboxId())}.Build(), err
}

func (s *service) SandboxGetCommandRouterAccess(context.Context, *pb.SandboxGetCommandRouterAccessRequest) (*pb.SandboxGetCommandRouterAccessResponse, error) {
	return pb.SandboxGetCommandRouterAccessResponse_builder{Jwt: s.jwt, Url: "https://" + s.address}.Build(), nil
}

func (s *service) SandboxTerminateV2(_ context.Context, r *pb.SandboxTerminateRequest) (*pb.SandboxTerminateResponse, error) {
	dir, err := s.folder(r.GetSandboxId())
	if err != nil {
		return nil, err
	}
	// Moved, not removed, so that tests can see whether the commands ended by themselves.
	return &pb.SandboxTerminateResponse{}, os.Rename(dir, filepath.Join(s.dir, "ended-"+r.GetSandboxId()))
}
