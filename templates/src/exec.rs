//! The interpreter, with the evaluation rules of Go's `text/template`.

use crate::{
    error::Result,
    format,
    functions::{self, Body, Call, Function, Param},
    program::{Arm, Command, Node, Number, Operand, Pipeline, Program, Term, Variable, is_blank},
    run::{BYTES_PER_STEP, Run, check_nesting},
    value::{MapKind, Text, Value},
};

/// What `.absent` does.
#[derive(Clone, Copy, PartialEq)]
pub enum Missing {
    Fails,
    IsNil,
}

/// Runs a program. A template may define, or call, itself under its `name`.
pub fn execute(program: &Program, name: &str, dot: &Value, missing: Missing, run: &Run) -> Result<Vec<u8>> {
    let main = match program.named.get(name.as_bytes()) {
        Some(body) if is_blank(&program.main) => body,
        Some(body) if !is_blank(body) => return Err("a template is defined twice".into()),
        _ => &program.main,
    };
    let mut machine = Machine {
        program,
        name,
        main,
        missing,
        run,
        out: Vec::with_capacity(
            64 + main.iter().map(|node| if let Node::Text(text) = node { text.len() } else { 16 }).sum::<usize>(),
        ),
        variables: Vec::with_capacity(8),
        frame: 0,
        arguments: Vec::with_capacity(8),
        depth: 0,
    };
    machine.template(main, dot)?;
    Ok(machine.out)
}

enum Flow {
    Next,
    Break,
    Continue,
}

struct Machine<'a> {
    program: &'a Program,
    name: &'a str,
    main: &'a [Node],
    missing: Missing,
    run: &'a Run,
    out: Vec<u8>,
    variables: Vec<(Variable, Value)>,
    /// Where the running template's variables begin: it cannot see its caller's.
    frame: usize,
    /// The arguments of all calls under way, innermost last.
    arguments: Vec<Value>,
    depth: usize,
}

impl Machine<'_> {
    fn template(&mut self, body: &[Node], dot: &Value) -> Result<()> {
        let caller = std::mem::replace(&mut self.frame, self.variables.len());
        self.variables.push((Variable::ROOT, dot.clone()));
        self.block(body, dot)?;
        self.variables.truncate(self.frame);
        self.frame = caller;
        Ok(())
    }

    fn block(&mut self, nodes: &[Node], dot: &Value) -> Result<Flow> {
        check_nesting(self.depth)?;
        self.run.spend(1 + nodes.len())?;
        self.depth += 1;
        let scope = self.variables.len();
        let mut flow = Flow::Next;
        for node in nodes {
            flow = self.node(node, dot)?;
            if !matches!(flow, Flow::Next) {
                break;
            }
        }
        self.variables.truncate(scope);
        self.depth -= 1;
        Ok(flow)
    }

    fn node(&mut self, node: &Node, dot: &Value) -> Result<Flow> {
        match node {
            Node::Text(text) => self.write(text)?,
            Node::Action(pipeline) => self.action(pipeline, dot).map_err(|fault| fault.at(pipeline.position))?,
            Node::Branch { arms, otherwise } => return self.scoped(|this| this.branch(arms, otherwise, dot)),
            Node::Range { over, body, otherwise } => {
                return self
                    .scoped(|this| this.range(over, body, otherwise, dot))
                    .map_err(|fault| fault.at(over.position));
            }
            Node::Template { name, argument, position } => {
                self.invoke(name, argument.as_ref(), dot).map_err(|fault| fault.at(*position))?;
            }
            Node::Break => return Ok(Flow::Break),
            Node::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Next)
    }

    fn scoped(&mut self, body: impl FnOnce(&mut Self) -> Result<Flow>) -> Result<Flow> {
        let scope = self.variables.len();
        let flow = body(self);
        self.variables.truncate(scope);
        flow
    }

    fn write(&mut self, text: &[u8]) -> Result<()> {
        self.run.emit(text.len())?;
        self.out.extend_from_slice(text);
        Ok(())
    }

    fn action(&mut self, pipeline: &Pipeline, dot: &Value) -> Result<()> {
        match self.pipeline(pipeline, dot)? {
            _ if !pipeline.binds.is_empty() => Ok(()),
            Value::Nil => self.write(b"<no value>"),
            Value::Text(text) => self.write(&text),
            value => self.write(&format::display(self.run, &value)?),
        }
    }

    fn invoke(&mut self, name: &Text, argument: Option<&Pipeline>, dot: &Value) -> Result<()> {
        let body = match self.program.named.get(name) {
            _ if **name == *self.name.as_bytes() => self.main,
            body => body.ok_or("no template of this name is defined")?,
        };
        let dot = argument.map(|argument| self.pipeline(argument, dot)).transpose()?;
        self.template(body, &dot.unwrap_or_default())
    }

    fn branch(&mut self, arms: &[Arm], otherwise: &[Node], dot: &Value) -> Result<Flow> {
        for arm in arms {
            let value = self.pipeline(&arm.condition, dot)?;
            if value.is_true() {
                let dot = if arm.moves_dot { &value } else { dot };
                return self.block(&arm.body, dot).map_err(|fault| fault.at(arm.condition.position));
            }
        }
        self.block(otherwise, dot)
    }

    fn range(&mut self, over: &Pipeline, body: &[Node], otherwise: &[Node], dot: &Value) -> Result<Flow> {
        let mut items = self.items(over, dot)?.peekable();
        if items.peek().is_none() {
            // As in Go, a `break` in the else branch ends only this range, while a `continue` reaches the outer one.
            return self.block(otherwise, dot).map(|flow| if let Flow::Break = flow { Flow::Next } else { flow });
        }
        for (key, item) in items {
            match over.binds[..] {
                [element] => *self.variable(element)? = item.clone(),
                [index, element] => {
                    *self.variable(index)? = key;
                    *self.variable(element)? = item.clone();
                }
                _ => {}
            }
            if let Flow::Break = self.block(body, &item)? {
                break;
            }
        }
        Ok(Flow::Next)
    }

    fn items(&mut self, over: &Pipeline, dot: &Value) -> Result<Box<dyn Iterator<Item = (Value, Value)>>> {
        Ok(match self.pipeline(over, dot)? {
            Value::Nil => Box::new(std::iter::empty()),
            Value::Int(_, _) if over.binds.len() > 1 => return Err("range over a number takes one variable".into()),
            Value::Int(count, kind) => Box::new((0..count).map(move |index| (Value::Nil, Value::Int(index, kind)))),
            Value::List(list) => {
                Box::new((0..).map_while(move |index| Some((Value::int(index as i64), list.get(index)?))))
            }
            Value::Map(map) => {
                // A copy, because the body may change the map.
                let entries = map.entries();
                self.run.allocate(entries.len() * 2 * size_of::<Value>())?;
                let pairs = entries.iter().map(|(key, value)| (Value::Text(key.clone()), value.clone()));
                Box::new(pairs.collect::<Vec<_>>().into_iter())
            }
            other => return Err(other.is_not("a list, map or integer to range over")),
        })
    }

    fn variable(&mut self, name: Variable) -> Result<&mut Value> {
        let mut visible = self.variables[self.frame..].iter_mut().rev().enumerate();
        let (distance, (_, value)) = visible.find(|(_, (other, _))| *other == name).ok_or("undefined variable")?;
        self.run.spend(distance / 128)?;
        Ok(value)
    }

    fn pipeline(&mut self, pipeline: &Pipeline, dot: &Value) -> Result<Value> {
        let mut piped = None;
        for Command { head, arguments } in &pipeline.commands {
            if let Term::Nil = head.term {
                return Err(crate::Fault::from("nil is not a command").at(head.position));
            }
            piped = Some(self.operand(head, arguments, piped, dot).map_err(|fault| fault.at(head.position))?);
        }
        let value = piped.unwrap_or_default();
        for &name in &pipeline.binds {
            if pipeline.assigns {
                *self.variable(name)? = value.clone();
            } else {
                self.run.allocate(size_of::<(Variable, Value)>())?;
                self.variables.push((name, value.clone()));
            }
        }
        Ok(value)
    }

    /// The arguments go to the operand's last part, which has to be a function or a method if there are any.
    fn operand(
        &mut self,
        operand: &Operand,
        arguments: &[Operand],
        piped: Option<Value>,
        dot: &Value,
    ) -> Result<Value> {
        self.run.spend(1 + operand.fields.len())?;
        let Some((last, path)) = operand.fields.split_last() else {
            return match &operand.term {
                Term::Function(function) => self.call(*function, None, arguments, piped, dot),
                _ if !arguments.is_empty() || piped.is_some() => Err("only a function takes arguments".into()),
                term => self.term(term, dot),
            };
        };
        if let (Term::Dot, Value::Map(map), [], [], None) = (&operand.term, dot, path, arguments, &piped)
            && let Some(value) = map.get(last)
        {
            // `.key` is most of every template.
            return Ok(value);
        }
        let mut receiver = self.term(&operand.term, dot)?;
        for name in path {
            receiver = self.field(receiver, name, &[], None, dot)?;
        }
        self.field(receiver, last, arguments, piped, dot)
    }

    fn term(&mut self, term: &Term, dot: &Value) -> Result<Value> {
        Ok(match term {
            Term::Dot => dot.clone(),
            Term::Nil => Value::Nil,
            Term::Bool(value) => Value::Bool(*value),
            Term::Number(Number::Int(value)) => Value::int(*value),
            Term::Number(Number::Huge(_)) => return Err("the number overflows int".into()),
            Term::Number(Number::Float(value)) => Value::Float(*value),
            Term::Number(Number::Complex(real, imaginary)) => Value::Complex(*real, *imaginary),
            Term::Text(text) => Value::Text(text.clone()),
            Term::Variable(name) => self.variable(*name)?.clone(),
            Term::Function(function) => return self.call(*function, None, &[], None, dot),
            Term::Pipeline(pipeline) => {
                check_nesting(self.depth)?;
                self.depth += 1;
                let value = self.pipeline(pipeline, dot);
                self.depth -= 1;
                return value;
            }
        })
    }

    fn field(
        &mut self,
        of: Value,
        name: &[u8],
        arguments: &[Operand],
        piped: Option<Value>,
        dot: &Value,
    ) -> Result<Value> {
        let found = match &of {
            Value::Nil if self.missing == Missing::IsNil => return Ok(Value::Nil),
            Value::Map(map) => map.get(name),
            Value::Certificate { cert, .. } if name == b"Cert" => Some(Value::Text(cert.clone())),
            Value::Certificate { key, .. } if name == b"Key" => Some(Value::Text(key.clone())),
            _ => return self.call(functions::method(&of, name)?, Some(of), arguments, piped, dot),
        };
        match found {
            _ if !arguments.is_empty() || piped.is_some() => Err("a key takes no arguments".into()),
            None if self.missing == Missing::Fails => Err("map has no entry for this key".into()),
            found => Ok(found.unwrap_or_default()),
        }
    }

    fn call(
        &mut self,
        function: Function,
        receiver: Option<Value>,
        arguments: &[Operand],
        piped: Option<Value>,
        dot: &Value,
    ) -> Result<Value> {
        let base = self.arguments.len();
        self.arguments.extend(receiver);
        let result = self.apply(function, base, arguments, piped, dot);
        self.arguments.truncate(base);
        result.map_err(|fault| fault.within(function.name))
    }

    fn apply(
        &mut self,
        function: Function,
        base: usize,
        arguments: &[Operand],
        piped: Option<Value>,
        dot: &Value,
    ) -> Result<Value> {
        function.check_arity(arguments.len() + usize::from(piped.is_some()))?;
        for (index, argument) in arguments.iter().enumerate() {
            let value = self.argument(function.param(index), argument, dot);
            let value = value.map_err(|fault| fault.at(argument.position))?;
            let value = self.accept(function.param(index), value);
            match value.map_err(|fault| fault.within(function.name).at(argument.position))? {
                value if matches!(function.body(), Body::Until(truth) if value.is_true() == truth) => return Ok(value),
                value => self.arguments.push(value),
            }
        }
        if let Some(value) = piped {
            let value = self.accept(function.param(arguments.len()), value)?;
            self.arguments.push(value);
        }
        let Body::Eager(body) = function.body() else { return Ok(self.arguments.pop().unwrap_or_default()) };
        let literal = matches!(arguments.first(), Some(Operand { term: Term::Text(_), .. }));
        body(&Call { run: self.run, args: &self.arguments[base..], first_is_literal: literal })
    }

    /// Evaluates an argument. A constant takes its type from the parameter.
    fn argument(&mut self, param: Param, argument: &Operand, dot: &Value) -> Result<Value> {
        match (param, &argument.term) {
            (Param::Int(kind), Term::Number(number)) => match *number {
                Number::Int(value) => Ok(Value::Int(value, kind)),
                Number::Float(value) | Number::Complex(value, 0.0) if value as i64 as f64 == value => {
                    Ok(Value::Int(value as i64, kind))
                }
                _ => Err("expected an integer".into()),
            },
            (Param::Float, Term::Number(Number::Int(value))) => Ok(Value::Float(*value as f64)),
            (Param::Float, Term::Number(Number::Huge(value))) => Ok(Value::Float(*value)),
            (Param::Literal, Term::Text(_)) => self.term(&argument.term, dot),
            (Param::Literal, _) if !self.program.coerces => Err("expected a quoted string".into()),
            _ => self.operand(argument, &[], None, dot),
        }
    }

    fn accept(&self, param: Param, value: Value) -> Result<Value> {
        match (param, &value) {
            (_, Value::Text(text)) => self.run.spend(text.len() / BYTES_PER_STEP)?,
            (Param::Dict, Value::Map(map)) if self.program.coerces && map.kind == MapKind::Strings => {
                return self.run.map(MapKind::Any, map.entries().clone());
            }
            _ => {}
        }
        param.accept(if self.program.coerces { param.coerce(value) } else { value })
    }
}
