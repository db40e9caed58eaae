package main

import (
	"context"
	"io"
	"os"
	"os/exec"
	"sync"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// router is the service that runs commands in sandboxes.
type router struct {
	pb.UnimplementedTaskCommandRouterServer
	control   *service
	processes sync.Map // by exec id
}

type process struct {
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	written uint64
	outputs [2]io.Reader // by file descriptor, as the API numbers them
}

func (s *router) process(id string) (*process, error) {
	if p, ok := s.processes.Load(id); ok {
		return p.(*process), nil
	}
	return nil, status.Error(codes.NotFound, "no such exec")
}

func (s *router) TaskExecStart(ctx context.Context, r *pb.TaskExecStartRequest) (*pb.TaskExecStartResponse, error) {
	dir, err := s.control.folder(r.GetTaskId())
	if err != nil {
		return nil, err
	}
	args := r.GetCommandArgs()
	p := &process{cmd: exec.CommandContext(context.WithoutCancel(ctx), args[0], args[1:]...)}
	p.cmd.Dir, p.cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + s.control.dir}
	p.stdin, _ = p.cmd.StdinPipe()
	p.outputs[0], _ = p.cmd.StdoutPipe()
	p.outputs[1], _ = p.cmd.StderrPipe()
	s.processes.Store(r.GetExecId(), p)
	return &pb.TaskExecStartResponse{}, p.cmd.Start()
}

func (s *router) TaskExecStdinWrite(_ context.Context, r *pb.TaskExecStdinWriteRequest) (*pb.TaskExecStdinWriteResponse, error) {
	p, err := s.process(r.GetExecId())
	if err != nil {
		return nil, err
	}
	if r.GetOffset() != p.written {
		return nil, status.Error(codes.FailedPrecondition, "the offset is not where the input ends")
	}
	p.written += uint64(len(r.GetData()))
	_, _ = p.stdin.Write(r.GetData())
	if r.GetEof() {
		_ = p.stdin.Close()
	}
	return &pb.TaskExecStdinWriteResponse{}, nil
}

func (s *router) TaskExecStdioRead(r *pb.TaskExecStdioReadRequest, stream grpc.ServerStreamingServer[pb.TaskExecStdioReadResponse]) error {
	if err := s.control.authenticate(stream.Context(), "TaskCommandRouter"); err != nil {
		return err
	}
	p, err := s.process(r.GetExecId())
	if err != nil {
		return err
	}
	for {
		data := make([]byte, 32<<10)
		n, err := p.outputs[r.GetFileDescriptor()].Read(data)
		if err != nil {
			return nil
		}
		// Modal takes a command's output whether or not anyone still reads it.
		_ = stream.Send(pb.TaskExecStdioReadResponse_builder{Data: data[:n]}.Build())
	}
}

func (s *router) TaskExecWait(_ context.Context, r *pb.TaskExecWaitRequest) (*pb.TaskExecWaitResponse, error) {
	p, err := s.process(r.GetExecId())
	if err != nil {
		return nil, err
	}
	_ = p.cmd.Wait()
	return pb.TaskExecWaitResponse_builder{Code: new(int32(p.cmd.ProcessState.ExitCode()))}.Build(), nil
}

func (s *router) TaskSnapshotFilesystem(_ context.Context, r *pb.TaskSnapshotFilesystemRequest) (*pb.TaskSnapshotFilesystemResponse, error) {
	id, err := s.control.create("im-", r.GetTaskId())
	return pb.TaskSnapshotFilesystemResponse_builder{ImageId: id}.Build(), err
}
