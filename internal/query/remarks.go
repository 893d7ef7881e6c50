package query

type remark struct{}

type remarks struct{}

func (r *remarks) add(remark) {}
