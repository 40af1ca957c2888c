package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/client"
	"github.com/paddock/paddock/internal/model/picture"
)

// openPicture returns picture.ErrNotAPicture for a file that is to be read as text.
func openPicture(ctx context.Context, box Sandbox, path string) (model.Picture, error) {
	files, canView := box.(viewer)
	if !canView || !picture.HasName(path) {
		return model.Picture{}, picture.ErrNotAPicture
	}
	content, err := files.ReadBytes(ctx, path)
	if err != nil {
		return model.Picture{}, err
	}
	return picture.Prepare(path, content)
}

// readFile is what read_file does.
func readFile(ctx context.Context, box Sandbox, path string, offset, limit int) (output, error) {
	opened, err := openPicture(ctx, box, path)
	if errors.Is(err, picture.ErrNotAPicture) {
		return textOutput(box.ReadFile(ctx, path, offset, limit))
	}
	if err != nil {
		return output{}, err
	}
	described := fmt.Sprintf("%s is a picture of %d by %d pixels.", path, opened.Width, opened.Height)
	if opened.Scaled {
		described = fmt.Sprintf("%s is a picture, scaled down to %d by %d pixels.", path, opened.Width, opened.Height)
	}
	return output{text: described, pictures: []model.Picture{opened}}, nil
}

// reopenPictures reads the latest pictures of an earlier request again. One that has changed since is left out.
func (l *loop) reopenPictures(ctx context.Context) {
	pictures := l.pictures()
	for _, p := range pictures[max(len(pictures)-client.MaxPictures, 0):] {
		if opened, err := openPicture(ctx, l.task.Sandbox, p.Path); err == nil && opened.Digest == p.Digest {
			*p = opened
		}
	}
}

// pictures returns those of the conversation, the oldest first.
func (l *loop) pictures() (all []*model.Picture) {
	for _, m := range l.messages {
		for i := range m.Note.Pictures {
			all = append(all, &m.Note.Pictures[i])
		}
	}
	return all
}

// dropPictures makes room, and reports whether it has. It takes the oldest for as long as needed, but leaves some.
func (l *loop) dropPictures(leave int, needed func() bool) (dropped bool) {
	shown := slices.DeleteFunc(l.pictures(), func(p *model.Picture) bool { return p.Data == nil })
	for _, p := range shown[:max(len(shown)-leave, 0)] {
		if !needed() {
			break
		}
		p.Data = nil
		dropped = true
	}
	return dropped
}

func always() bool { return true }

// narrowestLegible is the width in pixels below which the text of a scaled screenshot cannot be read.
const narrowestLegible = 400

// tellOfPictures gives the caller a notice, once, if the model was not shown them, or cannot make one out.
func (l *loop) tellOfPictures() {
	notice := l.client.PictureNotice(l.messages)
	for _, p := range l.pictures() {
		if notice == "" && p.Scaled && min(p.Width, p.Height) < narrowestLegible {
			notice = fmt.Sprintf("%s was scaled down to %d by %d pixels, so its text may be illegible. Cut it into parts.",
				p.Path, p.Width, p.Height)
		}
	}
	if notice != "" && notice != l.pictureNotice {
		l.pictureNotice = notice
		l.observe(report.Step{Kind: report.Noticed, Text: notice})
	}
}
