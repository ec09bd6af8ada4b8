//! Builds a program from the tokens of a Go template.

use std::{collections::HashMap, mem};

use super::lexer::{self, Kind, Token};
use crate::{
    Delimiters,
    error::{Position, Result},
    functions,
    program::{Arm, Command, Node, Operand, Pipeline, Program, Term, Variable, is_blank},
    run::check_nesting,
    value::Text,
};

pub fn parse(source: &[u8], delimiters: &Delimiters) -> Result<Program> {
    let tokens = lexer::tokens(source, delimiters)?;
    let mut parser = Parser { tokens: &tokens, next: 0, program: Program::default(), scope: Scope::new(), depth: 0 };
    let parsed = parser.block().and_then(|(main, ending)| match ending {
        Ending::Input => Ok(main),
        Ending::Else | Ending::End => Err("else or end without a block".into()),
    });
    let main = parsed.map_err(|fault| fault.at(tokens[parser.next.saturating_sub(1)].position))?;
    Ok(Program { main, size: tokens.len(), ..parser.program })
}

/// What stopped a run of nodes.
#[derive(PartialEq)]
enum Ending {
    Input,
    Else,
    End,
}

/// What is visible at a point of one template; a `define` starts afresh.
struct Scope<'a> {
    numbers: HashMap<&'a [u8], Variable>,
    /// For each variable, how many of its declarations are in force.
    live: Vec<usize>,
    declared: Vec<Variable>,
    ranges: usize,
}

impl<'a> Scope<'a> {
    fn new() -> Self {
        Self { numbers: [(&b""[..], Variable::ROOT)].into(), live: vec![1], declared: Vec::new(), ranges: 0 }
    }

    fn declare(&mut self, name: &'a [u8]) -> Variable {
        let variable = *self.numbers.entry(name).or_insert(Variable(self.live.len()));
        self.live.resize(self.numbers.len(), 0);
        self.live[variable.0] += 1;
        self.declared.push(variable);
        variable
    }

    fn find(&self, name: &[u8]) -> Option<Variable> {
        self.numbers.get(name).copied().filter(|variable| self.live[variable.0] > 0)
    }

    fn leave(&mut self, mark: usize) {
        self.declared.drain(mark..).for_each(|variable| self.live[variable.0] -= 1);
    }
}

struct Parser<'a> {
    /// Ends with `Kind::End`, which is never passed.
    tokens: &'a [Token<'a>],
    next: usize,
    program: Program,
    scope: Scope<'a>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a Token<'a> {
        &self.tokens[self.next]
    }

    fn advance(&mut self) -> &'a Kind<'a> {
        let token = self.peek();
        self.next = (self.next + 1).min(self.tokens.len() - 1);
        &token.kind
    }

    fn eat_word(&mut self, word: &[u8]) -> bool {
        matches!(self.peek().kind, Kind::Word(next) if next == word).then(|| self.advance()).is_some()
    }

    fn close(&mut self) -> Result<()> {
        match self.advance() {
            Kind::Close => Ok(()),
            _ => Err("expected the closing delimiter".into()),
        }
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        check_nesting(self.depth)?;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn block(&mut self) -> Result<(Vec<Node>, Ending)> {
        let mut nodes = Vec::new();
        loop {
            match self.advance() {
                Kind::End => return Ok((nodes, Ending::Input)),
                Kind::Text(text) => nodes.push(Node::Text(Text::new(*text))),
                _ if self.eat_word(b"else") => return Ok((nodes, Ending::Else)),
                _ if self.eat_word(b"end") => return self.close().map(|()| (nodes, Ending::End)),
                _ if self.depth == 0 && self.eat_word(b"define") => {
                    let (position, name) = (self.peek().position, self.name()?);
                    self.close()?;
                    self.define(name, position)?;
                }
                _ => nodes.push(self.action()?),
            }
        }
    }

    /// A block that only `end` may stop.
    fn last_block(&mut self, opened: Position) -> Result<Vec<Node>> {
        let (nodes, ending) = self.nested(Self::block)?;
        if ending == Ending::Else {
            Err("unexpected else".into())
        } else {
            self.otherwise(ending, opened).map(|_| nodes)
        }
    }

    fn otherwise(&mut self, ending: Ending, opened: Position) -> Result<Vec<Node>> {
        match ending {
            Ending::Input => Err(crate::Fault::from("this block has no end").at(opened)),
            Ending::End => Ok(Vec::new()),
            Ending::Else => self.close().and_then(|()| self.last_block(opened)),
        }
    }

    fn action(&mut self) -> Result<Node> {
        let Token { kind, position, .. } = self.peek();
        let Kind::Word(keyword @ (b"if" | b"with" | b"range" | b"template" | b"block" | b"break" | b"continue")) = kind
        else {
            return self.closed_pipeline(1).map(Node::Action);
        };
        self.advance();
        match *keyword {
            b"if" | b"with" => self.branch(keyword, *position),
            b"range" => self.range(*position),
            b"template" | b"block" => self.template(keyword == b"block", *position),
            _ if self.scope.ranges == 0 => Err("break or continue outside a range".into()),
            _ => self.close().map(|()| if keyword == b"break" { Node::Break } else { Node::Continue }),
        }
    }

    fn branch(&mut self, keyword: &[u8], opened: Position) -> Result<Node> {
        let (mark, mut arms) = (self.scope.declared.len(), Vec::new());
        loop {
            let condition = self.closed_pipeline(1)?;
            let (body, ending) = self.nested(Self::block)?;
            arms.push(Arm { condition, moves_dot: keyword == b"with", body });
            if ending != Ending::Else || !self.eat_word(keyword) {
                let otherwise = self.otherwise(ending, opened)?;
                self.scope.leave(mark);
                return Ok(Node::Branch { arms, otherwise });
            }
        }
    }

    fn range(&mut self, opened: Position) -> Result<Node> {
        let mark = self.scope.declared.len();
        let over = self.closed_pipeline(2)?;
        self.scope.ranges += 1;
        let (body, ending) = self.nested(Self::block)?;
        self.scope.ranges -= 1;
        let otherwise = self.otherwise(ending, opened)?;
        self.scope.leave(mark);
        Ok(Node::Range { over, body, otherwise })
    }

    fn name(&mut self) -> Result<Text> {
        match self.advance() {
            Kind::String(name) => Ok(name.clone()),
            _ => Err("expected a template's name in quotes".into()),
        }
    }

    fn template(&mut self, defines: bool, position: Position) -> Result<Node> {
        let name = self.name()?;
        let argument = match self.peek().kind {
            Kind::Close if !defines => self.close().map(|()| None)?,
            _ => Some(self.closed_pipeline(1)?),
        };
        if defines {
            self.define(name.clone(), position)?;
        }
        Ok(Node::Template { name, argument, position })
    }

    fn define(&mut self, name: Text, opened: Position) -> Result<()> {
        let outer = mem::replace(&mut self.scope, Scope::new());
        let body = self.last_block(opened)?;
        self.scope = outer;
        let known = self.program.named.entry(name).or_default();
        if is_blank(known) {
            *known = body;
        } else if !is_blank(&body) {
            return Err(crate::Fault::from("a template is defined twice").at(opened));
        }
        Ok(())
    }

    fn closed_pipeline(&mut self, most_variables: usize) -> Result<Pipeline> {
        let pipeline = self.pipeline(most_variables)?;
        self.close().map(|()| pipeline)
    }

    fn pipeline(&mut self, most_variables: usize) -> Result<Pipeline> {
        let position = self.peek().position;
        let (binds, assigns) = self.bindings(most_variables)?;
        let mut commands = Vec::with_capacity(1);
        while commands.is_empty() || !matches!(self.peek().kind, Kind::Close | Kind::Sign(b')')) {
            let command = self.command()?;
            if !commands.is_empty() && is_constant(&command.head) {
                return Err(crate::Fault::from("cannot pipe into a constant").at(command.head.position));
            }
            commands.push(command);
        }
        Ok(Pipeline { binds, assigns, commands, position })
    }

    fn bindings(&mut self, most: usize) -> Result<(Vec<Variable>, bool)> {
        let mut binds = Vec::new();
        while let [Token { kind: Kind::Variable(name), .. }, Token { kind: sign, .. }, ..] = &self.tokens[self.next..]
            && matches!(sign, Kind::Declare | Kind::Sign(b'=' | b','))
        {
            self.next += 2;
            binds.push(self.scope.declare(name));
            match sign {
                Kind::Sign(b',') if binds.len() < most && matches!(self.peek().kind, Kind::Variable(_)) => {}
                Kind::Sign(b',') => return Err("too many variables".into()),
                _ => return Ok((binds, matches!(sign, Kind::Sign(b'=')))),
            }
        }
        Ok((binds, false))
    }

    fn command(&mut self) -> Result<Command> {
        let (head, mut arguments) = (self.operand()?, Vec::new());
        loop {
            match self.peek() {
                Token { kind: Kind::Close | Kind::Sign(b')'), .. } => return Ok(Command { head, arguments }),
                Token { kind: Kind::Sign(b'|'), .. } => {
                    self.advance();
                    return Ok(Command { head, arguments });
                }
                Token { after_space: true, .. } => arguments.push(self.operand()?),
                Token { position, .. } => return Err(crate::Fault::from("expected a space").at(*position)),
            }
        }
    }

    fn operand(&mut self) -> Result<Operand> {
        let (position, mut fields) = (self.peek().position, Vec::new());
        let term = match self.advance() {
            Kind::Field(name) => {
                fields.push(Text::new(*name));
                Term::Dot
            }
            Kind::Sign(b'(') => self.parenthesised()?,
            kind => self.term(kind)?,
        };
        let mut operand = Operand { term, fields, position };
        while let Token { kind: Kind::Field(name), after_space: false, .. } = self.peek() {
            if is_constant(&operand) {
                return Err("a constant has no fields".into());
            }
            self.advance();
            operand.fields.push(Text::new(*name));
        }
        Ok(operand)
    }

    fn parenthesised(&mut self) -> Result<Term> {
        let pipeline = self.nested(|parser| parser.pipeline(1))?;
        match self.advance() {
            Kind::Sign(b')') => Ok(Term::Pipeline(Box::new(pipeline))),
            _ => Err("unclosed parenthesis".into()),
        }
    }

    fn term(&self, kind: &Kind) -> Result<Term> {
        Ok(match kind {
            Kind::Dot => Term::Dot,
            Kind::Word(b"nil") => Term::Nil,
            Kind::Word(word @ (b"true" | b"false")) => Term::Bool(word == b"true"),
            Kind::Word(name) => Term::Function(functions::find(name).ok_or("no function has this name")?),
            Kind::Variable(name) => Term::Variable(self.scope.find(name).ok_or("undefined variable")?),
            Kind::String(text) => Term::Text(text.clone()),
            Kind::Number(number) => Term::Number(*number),
            _ => return Err("expected a value".into()),
        })
    }
}

fn is_constant(operand: &Operand) -> bool {
    operand.fields.is_empty()
        && matches!(operand.term, Term::Dot | Term::Nil | Term::Bool(_) | Term::Number(_) | Term::Text(_))
}
